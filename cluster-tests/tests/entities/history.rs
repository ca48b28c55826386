//! Reading the daemons' events, and checking them against the lists that they left.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use crate::events::{Answer, Call, Dump, Event, Id, Kind, Outcome};

pub(crate) struct History {
    file: BufReader<File>,
    line: String,
    events: Vec<Event>,
    /// Each call, with the index of its beginning.
    calls: HashMap<Id, (usize, Call)>,
}

impl History {
    pub(crate) fn create(path: &Path) -> Self {
        let (file, (line, events, calls)) = (File::create_new(path).unwrap(), Default::default());
        Self { file: BufReader::new(file), line, events, calls }
    }

    /// Reads what is new, and returns the index of the next event.
    pub(crate) fn catch_up(&mut self) -> usize {
        while self.file.read_line(&mut self.line).unwrap() > 0 && self.line.ends_with('\n') {
            // Any other line is empty, or its writer was killed.
            let Ok(event) = serde_json::from_str(&std::mem::take(&mut self.line)) else { continue };
            if let Event::Begin(id, call) = &event {
                self.calls.insert(*id, (self.events.len(), call.clone()));
            }
            self.events.push(event);
        }
        self.events.len()
    }

    /// How the calls ended that began at or after the event `start`.
    fn outcomes(&self, start: usize) -> impl Iterator<Item = (&Call, &Outcome)> {
        self.events[start..].iter().filter_map(move |event| {
            let Event::End(id, outcome) = event else { return None };
            let (began, call) = &self.calls[id];
            (*began >= start).then_some((call, outcome))
        })
    }

    pub(crate) fn answers(&self, start: usize) -> impl Iterator<Item = (&Call, &Answer)> {
        self.outcomes(start).filter_map(|(call, outcome)| match outcome {
            Outcome::Answered(answer) => Some((call, answer)),
            Outcome::Failed { .. } => None,
        })
    }

    pub(crate) fn errors(&self, start: usize) -> impl Iterator<Item = (&Call, &str)> {
        self.outcomes(start).filter_map(|(call, outcome)| match outcome {
            Outcome::Answered(_) => None,
            Outcome::Failed { error, .. } => Some((call, error.as_str())),
        })
    }

    pub(crate) fn summary(&self) -> String {
        let mut errors = BTreeMap::<_, usize>::new();
        for (call, error) in self.errors(0) {
            *errors.entry((call.kind, error.replace(char::is_numeric, ""))).or_default() += 1;
        }
        let lines = errors.iter().map(|((kind, error), n)| format!("\n{n:6} {kind:?}: {error}"));
        format!("{} answers{}", self.answers(0).count(), lines.collect::<String>())
    }

    /// Checks that each key's history is linearizable, with the order of its list in `dump`, and that
    /// each epoch had one owner, who did nothing after the next had begun.
    pub(crate) fn check(&self, dump: &Dump) {
        // The highest length and epoch that each key has answered with, now and when each call began.
        let (mut highest, mut floors) = (HashMap::<usize, (usize, i64)>::new(), HashMap::new());
        let (mut owners, mut first_answers) = (HashMap::new(), HashMap::new());
        // The ends that each call has yet to deny that it was handled.
        let mut doubts = HashMap::new();
        for event in &self.events {
            let (id, answer) = match event {
                Event::Begin(id, call) => {
                    floors.insert(id, highest.get(&call.key).copied().unwrap_or_default());
                    doubts.insert(id, if call.kind == Kind::PushOnce { 2 } else { 1 });
                    continue;
                }
                Event::End(id, Outcome::Failed { may_have_been_handled, .. }) => {
                    *doubts.get_mut(id).unwrap() -= u8::from(!may_have_been_handled);
                    continue;
                }
                Event::End(id, Outcome::Answered(answer)) => (id, answer),
            };
            let (call, (length, epoch)) = (&self.calls[id].1, floors[id]);
            let seen = (id, call, answer);
            let is_push = call.kind != Kind::Read;
            let stored = answer.length.checked_sub(1).and_then(|at| dump[&call.key].0.get(at));
            assert_eq!(stored, answer.last.as_ref(), "an acknowledged write is lost: {seen:?}");
            assert!(!is_push || stored == Some(id), "a push got another's answer: {seen:?}");
            assert!(answer.length >= length + usize::from(is_push), "{seen:?} missed {length}");
            assert!(answer.epoch >= epoch, "{seen:?} began after epoch {epoch} had");
            let owner = owners.entry((call.key, answer.epoch)).or_insert(answer.owner);
            assert_eq!(*owner, answer.owner, "an epoch has two owners: {seen:?}");
            assert_eq!(*first_answers.entry(id).or_insert(answer), answer, "a repeat differs");
            let highest = highest.entry(call.key).or_default();
            *highest = (highest.0.max(answer.length), highest.1.max(answer.epoch));
        }
        let mut stored = HashSet::new();
        for (key, (values, _)) in dump {
            for (at, id) in values.iter().enumerate() {
                let call = &self.calls[id].1;
                assert!(stored.insert(id), "{id} is doubled: {call:?}");
                assert!(call.key == *key && call.kind != Kind::Read, "{call:?} wrote to {key}");
                assert!(doubts[id] > 0, "{id} is stored, but was said not to be handled: {call:?}");
                assert!(at >= floors[id].0, "{id} is stored before an earlier write: {call:?}");
            }
        }
    }
}
