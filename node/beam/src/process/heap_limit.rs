//! Erlang's `max_heap_size`.

use trapline_runtime::Reason;
use trapline_term::heap::heap_words;
use trapline_term::{Atom, Term};

use super::Machine;
use crate::vm::HeapLimit;

const WORD: usize = size_of::<usize>();
/// A collection pays for weighing this many messages, so a long mailbox is weighed only now and then.
const MESSAGES_PER_COLLECTION: usize = 512;

impl Machine {
    #[inline]
    pub(super) fn enforce_limit(&self) {
        let limit = self.state.attributes.flags().heap_limit;
        if limit.words > 0 {
            self.enforce(limit);
        }
    }

    #[inline(never)]
    fn enforce(&self, limit: HeapLimit) {
        let (young, old) = self.heap.words();
        let binaries = if limit.counts_binaries { self.heap.binary_bytes() / WORD } else { 0 };
        let own = (young + old + self.stack.capacity() + binaries) as u64;
        let words = own + self.mailbox_words(limit, limit.words.saturating_sub(own));
        if words > limit.words && !self.process.pcb.is_exiting() {
            if limit.log {
                self.report_size(limit, words);
            }
            if limit.kill {
                self.process.pcb.kill(Reason::KILLED);
            }
        }
    }

    /// What the messages that wait would add to the heap, or 0 if that is known to fit in `room`.
    fn mailbox_words(&self, limit: HeapLimit, room: u64) -> u64 {
        if self.state.attributes.flags().off_heap {
            return 0;
        }
        let (len, bytes) = self.process.pcb.mailbox().size();
        let period = 1 + len / MESSAGES_PER_COLLECTION;
        let mut words = 0;
        if (bytes / WORD) as u64 > room && (self.state.collections as usize).is_multiple_of(period)
        {
            self.process.each_message(|message| {
                words += match limit.counts_binaries {
                    true => message.memory() / WORD,
                    false => heap_words(message),
                };
            });
        }
        words as u64
    }

    #[cold]
    fn report_size(&self, HeapLimit { words: limit, kill, .. }: HeapLimit, words: u64) {
        let (beam, pid, messages) =
            (&self.state.beam, self.process.pid(), self.process.pcb.mailbox().size().0);
        let format = "Process ~p has reached its maximum heap size of ~p words: it takes ~p, with ~p \
                      messages waiting (kill: ~p)~n";
        let args: [Term; 5] =
            [pid.into(), limit.into(), words.into(), messages.into(), Atom::from(kill).into()];
        if !beam.services.log_error(beam, &self.process, format, Term::list(args)) {
            tracing::error!(%pid, words, limit, messages, kill, "a process is past its max_heap_size");
        }
    }
}
