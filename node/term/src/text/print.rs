//! From a term to text.

use std::fmt::{self, Debug, Display, Formatter, Write};

use num_bigint::BigUint;

use super::quote::{
    is_printable, write_atom, write_binary, write_node, write_quoted, write_separated,
};
use crate::heap::FunHead;
use crate::heap::Raw;
use crate::view::{BigInt, Bitstring, Fun, List, Map, Record};
use crate::{Atom, Binary, Pid, Port, Ref, Term, TermRef, View};

/// Past this many 64-bit digits, clipped text shows an integer in hexadecimal, whose first digits
/// can be had without working out the rest.
const MAX_CLIPPED_DECIMAL_DIGITS: usize = 64;

/// Passes on a number of characters, then writes `...` and fails, which stops whoever is writing.
pub(crate) struct Clipped<W> {
    out: W,
    left: Option<usize>,
    cut: bool,
}

impl<W: Write> Clipped<W> {
    pub(crate) fn new(out: W, limit: Option<usize>) -> Self {
        Self { out, left: limit, cut: false }
    }

    pub(crate) fn into_inner(self) -> W {
        self.out
    }

    fn visible(&self) -> usize {
        self.left.unwrap_or(usize::MAX)
    }
}

impl<W: Write> Write for Clipped<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let Some(left) = &mut self.left else { return self.out.write_str(text) };
        if self.cut {
            return Err(fmt::Error);
        }
        let Some((end, _)) = text.char_indices().nth(*left) else {
            *left -= text.chars().count();
            return self.out.write_str(text);
        };
        write!(self.out, "{}...", &text[..end])?;
        self.cut = true;
        Err(fmt::Error)
    }
}

/// Runs `print` under the formatter's precision and width.
fn formatted(
    f: &mut Formatter<'_>,
    print: impl Fn(&mut Clipped<&mut dyn Write>) -> fmt::Result,
) -> fmt::Result {
    let precision = f.precision();
    let run = |out: &mut dyn Write| {
        let mut out = Clipped::new(out, precision);
        print(&mut out).or_else(|error| if out.cut { Ok(()) } else { Err(error) })
    };
    let Some(width) = f.width() else { return run(f) };
    let mut text = String::new();
    run(&mut text)?;
    let padding = width.saturating_sub(text.chars().count());
    let before = match f.align() {
        Some(fmt::Alignment::Right) => padding,
        Some(fmt::Alignment::Center) => padding / 2,
        _ => 0,
    };
    let fill = |len| f.fill().to_string().repeat(len);
    let (before, after) = (fill(before), fill(padding - before));
    write!(f, "{before}{text}{after}")
}

/// What is still to be printed. Runs are advanced one term at a time, so that clipped text costs no
/// more than what it shows.
enum Work<'h> {
    Text(&'static str),
    Term(TermRef<'h>),
    /// Terms that each follow a comma.
    Terms(&'h [TermRef<'h>]),
    /// Keys and values with `between` them. The first follows `before`, and the others a comma.
    Pairs {
        before: &'static str,
        keys: &'h [TermRef<'h>],
        between: &'static str,
        values: &'h [TermRef<'h>],
    },
    /// A map's entries from this one on.
    Map(Map<'h>, usize),
    /// A list after its first element.
    Tail(TermRef<'h>),
}

struct Printer<'h, 'o, W> {
    out: &'o mut Clipped<W>,
    /// The next is last.
    work: Vec<Work<'h>>,
}

impl<'h, W: Write> Printer<'h, '_, W> {
    fn run(&mut self, term: TermRef<'h>) -> fmt::Result {
        self.outermost(term)?;
        while let Some(work) = self.work.pop() {
            match work {
                Work::Text(text) => self.out.write_str(text)?,
                Work::Term(term) => self.outermost(term)?,
                Work::Terms([first, rest @ ..]) => {
                    self.open(",", [Work::Term(*first), Work::Terms(rest)])?;
                }
                Work::Pairs {
                    before,
                    keys: [key, keys @ ..],
                    between,
                    values: [value, values @ ..],
                } => {
                    let rest = Work::Pairs { before: ",", keys, between, values };
                    self.open(
                        before,
                        [Work::Term(*key), Work::Text(between), Work::Term(*value), rest],
                    )?;
                }
                Work::Terms([]) | Work::Pairs { .. } => {}
                Work::Map(map, index) => match map.run_from(index) {
                    ([], _) => self.out.write_str("}")?,
                    (keys, values) => {
                        let before = if index == 0 { "" } else { "," };
                        let pairs = Work::Pairs { before, keys, between: " => ", values };
                        self.open("", [pairs, Work::Map(map, index + keys.len())])?;
                    }
                },
                Work::Tail(tail) => match tail.as_cell() {
                    Some(&[head, tail]) => self.open(",", [Work::Term(head), Work::Tail(tail)])?,
                    None if tail.is_nil() => self.out.write_str("]")?,
                    None => self.open("|", [Work::Term(tail), Work::Text("]")])?,
                },
            }
        }
        Ok(())
    }

    /// Writes some text now, and leaves what follows it for later.
    fn open<const N: usize>(&mut self, text: &str, then: [Work<'h>; N]) -> fmt::Result {
        self.work.extend(then.into_iter().rev());
        self.out.write_str(text)
    }

    fn outermost(&mut self, term: TermRef<'h>) -> fmt::Result {
        let out = &mut *self.out;
        match term.view() {
            View::Int(value) => write!(out, "{value}"),
            View::BigInt(big) => self.big_int(big),
            View::Float(value) => write_float(out, value),
            View::Atom(atom) => write_atom(out, atom),
            View::Ref(reference) => write_ref(out, reference),
            View::Port(port) => write_port(out, port),
            View::Pid(pid) => write_pid(out, pid),
            View::Export(export) => {
                write!(out, "fun {:?}:{:?}/{}", export.module(), export.function(), export.arity())
            }
            View::Fun(fun) => self.fun(fun),
            View::Tuple([]) => out.write_str("{}"),
            View::Tuple([first, rest @ ..]) => {
                self.open("{", [Work::Term(*first), Work::Terms(rest), Work::Text("}")])
            }
            View::Record(record) => self.record(record),
            View::Map(map) => self.open("#{", [Work::Map(map, 0)]),
            View::List(list) => self.list(list),
            View::Binary(bytes) => write_binary(out, bytes, out.visible()),
            View::Bitstring(bits) => write_bitstring(out, bits),
        }
    }

    fn list(&mut self, list: List<'h>) -> fmt::Result {
        let Some(&[head, tail]) = list.rest().as_cell() else { return self.out.write_str("[]") };
        // Only Latin-1 counts, as in OTP by default, or `[1000,2000]` would print as text.
        let letter = |item: TermRef<'_>| {
            Some(char::from(u8::try_from(item.as_small()?).ok()?)).filter(|&c| is_printable(c))
        };
        let mut ahead = list.clone();
        let is_text = ahead.by_ref().take(self.out.visible()).all(|item| letter(item).is_some());
        if is_text && matches!(ahead.rest().view(), View::List(_)) {
            write_quoted(self.out, '"', list.map_while(letter))
        } else {
            self.open("[", [Work::Term(head), Work::Tail(tail)])
        }
    }

    fn big_int(&mut self, big: BigInt<'_>) -> fmt::Result {
        self.out.write_str(if big.is_negative() { "-" } else { "" })?;
        match big.digits().split_last() {
            Some((top, rest))
                if self.out.left.is_some() && rest.len() >= MAX_CLIPPED_DECIMAL_DIGITS =>
            {
                write!(self.out, "16#{top:X}")?;
                rest.iter().rev().try_for_each(|digit| write!(self.out, "{digit:016X}"))
            }
            _ => write!(self.out, "{}", BigUint::from_bytes_le(&big.to_bytes())),
        }
    }

    fn fun(&mut self, fun: Fun<'h>) -> fmt::Result {
        let FunHead { module, arity, index, uniq, old_index, old_uniq, creator } = fun.head();
        write!(
            self.out,
            "#Fun<{module:?},{arity},{index},16#{uniq:X},{old_index},{old_uniq},{creator}"
        )?;
        self.open("", [Work::Terms(fun.captured()), Work::Text(">")])
    }

    fn record(&mut self, record: Record<'h>) -> fmt::Result {
        write!(self.out, "#{:?}:{:?}", record.module(), record.name())?;
        let fields = Work::Pairs {
            before: "",
            keys: record.names(),
            between: " = ",
            values: record.values(),
        };
        self.open(if record.is_exported() { "{" } else { "/private{" }, [fields, Work::Text("}")])
    }
}

/// The shortest digits that read back, in whichever notation is shorter. From 2⁵³, where not every
/// integer is a float, the notation is always scientific.
fn write_float(out: &mut impl Write, value: f64) -> fmt::Result {
    let with_point =
        |digits: &str| format!("{digits}{}", if digits.contains('.') { "" } else { ".0" });
    let scientific = format!("{value:e}");
    let (mantissa, exponent) = scientific.split_once('e').ok_or(fmt::Error)?;
    let scientific = format!("{}e{exponent}", with_point(mantissa));
    let plain = with_point(&value.to_string());
    let is_plain = plain.len() <= scientific.len() && value.abs() < (1u64 << 53) as f64;
    out.write_str(if is_plain { &plain } else { &scientific })
}

fn write_bitstring(out: &mut impl Write, bits: Bitstring<'_>) -> fmt::Result {
    let (last, whole) = bits.bytes.split_last().ok_or(fmt::Error)?;
    out.write_str("<<")?;
    whole.iter().try_for_each(|byte| write!(out, "{byte},"))?;
    write!(out, "{}:{}>>", last >> (8 - bits.last_bits()), bits.last_bits())
}

fn write_pid(out: &mut impl Write, pid: Pid) -> fmt::Result {
    out.write_str("<")?;
    write_node(out, pid.node())?;
    write!(out, ".{}.{}.{}>", pid.id() as u32, pid.id() >> 32, pid.creation())
}

fn write_port(out: &mut impl Write, port: Port) -> fmt::Result {
    out.write_str("#Port<")?;
    write_node(out, port.node())?;
    write!(out, ".{}.{}>", port.id(), port.creation())
}

fn write_ref(out: &mut impl Write, reference: Ref) -> fmt::Result {
    out.write_str("#Ref<")?;
    write_node(out, reference.node())?;
    write!(out, ".{}/", reference.creation())?;
    write_separated(out, ".", reference.words().iter().rev())?;
    out.write_str(">")
}

macro_rules! text_form {
    ($($($trait:ident),+ for $type:ty => $print:expr;)*) => {$($(
        impl $trait for $type {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let print: fn(&mut Clipped<&mut dyn Write>, &$type) -> fmt::Result = $print;
                formatted(f, |out| print(out, self))
            }
        }
    )+)*};
}

text_form! {
    Display, Debug for TermRef<'_> => |out, term| Printer { out, work: Vec::new() }.run(*term);
    Display, Debug for Term => |out, term| Printer { out, work: Vec::new() }.run(term.as_ref());
    Display, Debug for Pid => |out, pid| write_pid(out, *pid);
    Display, Debug for Port => |out, port| write_port(out, *port);
    Display, Debug for Ref => |out, reference| write_ref(out, *reference);
    Debug for Atom => |out, atom| write_atom(out, *atom);
    Debug for Binary => |out, binary| write_binary(out, binary, out.visible());
}
