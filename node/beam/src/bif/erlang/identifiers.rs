//! Pids, references and ports to and from text, in which a node is a number: 0 for this one.

use std::fmt::Write;

use parking_lot::Mutex;
use trapline_term::{Atom, Pid, Port, Ref, TermRef};

use crate::bif::support::walk;
use crate::vm::{Chars, Context};

/// No identifier's text has more characters.
const LONGEST: usize = 96;

/// The other nodes that have been printed, each with its latest creation. The first has number 1.
static NODES: Mutex<Vec<(Atom, u32)>> = Mutex::new(Vec::new());

bifs! { "erlang":
    "list_to_pid" / 1 => plain list_to_pid,
    "list_to_port" / 1 => plain list_to_port,
    "list_to_ref" / 1 => plain list_to_ref,
    "pid_to_list" / 1 => plain pid_to_list,
    "port_to_list" / 1 => plain port_to_list,
    "ref_to_list" / 1 => plain ref_to_list,
}

fn number_of(cx: &Context<'_>, node: Atom, creation: u32) -> usize {
    let own = cx.process.pid();
    if (own.node(), own.creation()) == (node, creation) {
        return 0;
    }
    let mut nodes = NODES.lock();
    let at = nodes.iter().position(|other| other.0 == node).unwrap_or_else(|| {
        nodes.push((node, creation));
        nodes.len() - 1
    });
    nodes[at].1 = creation;
    at + 1
}

fn pid_to_list(cx: &mut Context<'_>, pid: Pid) -> Chars<String> {
    let node = number_of(cx, pid.node(), pid.creation());
    Chars(format!("<{node}.{}.{}>", pid.id() as u32, pid.id() >> 32))
}

fn port_to_list(cx: &mut Context<'_>, port: Port) -> Chars<String> {
    Chars(format!("#Port<{}.{}>", number_of(cx, port.node(), port.creation()), port.id()))
}

fn ref_to_list(cx: &mut Context<'_>, reference: Ref) -> Chars<String> {
    let mut text = format!("#Ref<{}", number_of(cx, reference.node(), reference.creation()));
    reference.words().iter().rev().for_each(|word| _ = write!(text, ".{word}"));
    Chars(text + ">")
}

/// The node, its creation and the other numbers in `Prefix<Node.Number...>`.
fn parse(cx: &Context<'_>, prefix: &str, list: TermRef<'_>) -> Option<(Atom, u32, Vec<u64>)> {
    let text = walk::ascii(list, LONGEST)?;
    let inside = text.strip_prefix(prefix)?.strip_prefix('<')?.strip_suffix('>')?;
    let number = |digits: &str| digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+'));
    let mut numbers = inside.split('.').map(number);
    let (node, creation) = match numbers.next()??.checked_sub(1) {
        None => (cx.process.pid().node(), cx.process.pid().creation()),
        Some(at) => *NODES.lock().get(usize::try_from(at).ok()?)?,
    };
    Some((node, creation, numbers.collect::<Option<_>>()?))
}

fn list_to_pid(cx: &mut Context<'_>, list: TermRef<'_>) -> Option<Pid> {
    let (node, creation, numbers) = parse(cx, "", list)?;
    let [number @ ..0x1_0000_0000, serial @ ..0x1_0000_0000] = numbers[..] else { return None };
    Some(Pid::new(node, serial << 32 | number, creation))
}

fn list_to_port(cx: &mut Context<'_>, list: TermRef<'_>) -> Option<Port> {
    let (node, creation, numbers) = parse(cx, "#Port", list)?;
    let [id] = numbers[..] else { return None };
    Some(Port::new(node, id, creation))
}

fn list_to_ref(cx: &mut Context<'_>, list: TermRef<'_>) -> Option<Ref> {
    let (node, creation, numbers) = parse(cx, "#Ref", list)?;
    let words: Vec<u32> =
        numbers.iter().rev().map(|&n| n.try_into().ok()).collect::<Option<_>>()?;
    Ref::new(node, creation, &words).filter(|_| words.len() >= 3)
}
