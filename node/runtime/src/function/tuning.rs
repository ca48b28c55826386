//! Erlang's spawn options, as they come from another node.

use trapline_term::{Term, TermRef, etf};

use crate::guest;
use crate::remote::signal::{SpawnRefusal, SpawnRequest};
use crate::{Node, Priority};

/// These tune what only a bytecode process has.
const FOR_BYTECODE: [&str; 6] = [
    "async_dist",
    "fullsweep_after",
    "max_heap_size",
    "message_queue_data",
    "min_bin_vheap_size",
    "min_heap_size",
];

/// Checks the options, and gives their list. `priority` is set if it is among them.
pub(super) fn read(
    node: &Node,
    bytes: &[u8],
    priority: &mut Priority,
) -> Result<Term, SpawnRefusal> {
    if bytes.is_empty() {
        return Ok(Term::nil());
    }
    let limits = etf::Limits { max_size: SpawnRequest::LONGEST_OPTIONS, ..node.core.limits() };
    let options = etf::decode(bytes, limits).or(Err(SpawnRefusal::BadOption))?;
    let are_known = options.as_list().is_some_and(|mut all| all.all(|it| take(it, priority)));
    let fit = guest::interpreter(node).is_none_or(|it| it.takes_options(options.as_ref()));
    if are_known && fit { Ok(options) } else { Err(SpawnRefusal::BadOption) }
}

fn take(option: TermRef<'_>, priority: &mut Priority) -> bool {
    let text = |term: TermRef<'_>| term.as_atom().map_or("", |atom| atom.as_str());
    let Some(&[name, value]) = option.as_tuple() else { return false };
    *priority = match (text(name), text(value)) {
        ("priority", "low") => Priority::Low,
        ("priority", "normal") => Priority::Normal,
        ("priority", "high") => Priority::High,
        ("priority", "max") => Priority::Max,
        (name, _) => return FOR_BYTECODE.contains(&name),
    };
    true
}
