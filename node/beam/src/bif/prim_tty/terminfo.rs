//! What the terminal can do. OTP 29 asks by terminfo's names, and earlier ones by termcap's.

use std::sync::OnceLock;

use ::terminfo::expand::{Context as Expansion, Parameter};
use ::terminfo::{Database, Expand, Value, names};
use trapline_builtins::blocking;
use trapline_term::view::List;
use trapline_term::{Atom, Binary, Term, TermRef, atom, atoms};

use crate::bif::code::each;
use crate::vm::{FromTerm, Reply, Status};

bifs! { "prim_tty":
    "setupterm" / 0 => sliced open,
    "tgetent" / 1 => sliced open_named,
    "tgetflag" / 1 => pure flag,
    "tgetnum" / 1 => pure termcap_number,
    "tgetstr_nif" / 1 => pure termcap_string,
    "tigetflag" / 1 => pure flag,
    "tigetnum" / 1 => pure number,
    "tigetstr" / 1 => pure string,
    "tinfo" / 0 => pure all_names,
    "tputs" / 2 => pure expand,
}

/// The entry for `TERM`. It is read once, as by the C library.
static TERMINAL: OnceLock<Option<Database>> = OnceLock::new();

/// A string or a binary.
struct Text(Vec<u8>);

impl FromTerm<'_> for Text {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        term.as_bytes().map(<[u8]>::to_vec).or_else(|| each(term.as_list()?)).map(Self)
    }
}

async fn open() -> Status {
    let is_known = blocking(|| TERMINAL.get_or_init(|| Database::from_env().ok()).is_some());
    Status(is_known.await.then_some(()).ok_or(atom!("enotsup")))
}

async fn open_named(_from_term: TermRef<'_>) -> Status {
    open().await
}

fn capability(Text(name): &Text) -> Option<&'static Value> {
    TERMINAL.get()?.as_ref()?.raw(str::from_utf8(name).ok()?)
}

fn flag(name: Text) -> bool {
    matches!(capability(&name), Some(Value::True))
}

fn number(name: Text) -> i32 {
    if let Some(&Value::Number(number)) = capability(&name) { number } else { -1 }
}

fn termcap_number(name: Text) -> Term {
    found(Some(number(name)).filter(|&number| number >= 0).map(Term::from))
}

fn string(name: Text) -> Term {
    let Some(Value::String(text)) = capability(&name) else { return found(None) };
    found(Some(Binary::from(text.clone()).into()))
}

/// The name comes with a zero after it.
fn termcap_string(mut name: List<'_>) -> Option<Term> {
    name.next().and_then(Text::from_term).map(string)
}

fn found(value: Option<Term>) -> Term {
    value.map_or(atoms::FALSE.into(), |value| Term::tuple([atoms::OK.into(), value]))
}

/// Fills in a capability's parameters, and leaves out its delays.
fn expand(Text(template): Text, parameters: List<'_>) -> Option<Reply<Binary>> {
    let parameter = |term| match i32::from_term(term) {
        Some(number) => Some(Parameter::Number(number)),
        None => Text::from_term(term).map(|Text(text)| Parameter::String(text)),
    };
    let (parameters, mut text) =
        (parameters.map(parameter).collect::<Option<Vec<_>>>()?, Vec::new());
    template.expand(&mut text, &parameters, &mut Expansion::default()).ok()?;
    while let Some(start) = memchr::memmem::find(&text, b"$<")
        && let Some(length) = memchr::memchr(b'>', &text[start..])
    {
        text.drain(start..=start + length);
    }
    Some(Reply(Ok(text.into())))
}

/// The names of the standard capabilities, by their kind.
fn all_names() -> Term {
    let describe = |full: &&str| {
        let short = [names::TERMINFO.get(full), names::TERMCAP.get(full), Some(full)];
        let keys = [atom!("name"), atom!("code"), atom!("full_name")].map(Term::from);
        Term::map(keys.into_iter().zip(short.map(|it| Term::charlist(it.unwrap_or(&"")))))
    };
    let kinds: [(Atom, _); _] = [
        (atom!("bool"), &names::BOOLEAN),
        (atom!("num"), &names::NUMBER),
        (atom!("str"), &names::STRING),
    ];
    Term::map(kinds.map(|(kind, all)| (kind.into(), Term::list(all.values().map(describe)))))
}
