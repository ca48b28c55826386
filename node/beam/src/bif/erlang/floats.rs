//! Floats to and from text.

use trapline_builtins::slices::for_each;
use trapline_term::heap::Raw;
use trapline_term::view::List;
use trapline_term::{Atom, TermRef, atom};

use crate::bif::support::walk;
use crate::vm::{Chars, Context, FromTerm};

/// OTP refuses a format that would give more characters.
const LONGEST: usize = 255;
/// From here on, not every integer is a float.
const INEXACT: f64 = (1_u64 << 53) as f64;

bifs! { "erlang":
    "binary_to_float" / 1 => builds from_binary,
    "float_to_binary" / 1 => plain to_binary(.., Format::DEFAULT),
    "float_to_binary" / 2 => plain to_binary,
    "float_to_list" / 1 => pure to_list(.., Format::DEFAULT),
    "float_to_list" / 2 => pure to_list,
    "list_to_float" / 1 => builds from_list,
}

#[derive(Clone, Copy)]
enum Notation {
    Scientific(i64),
    Decimals(i64),
    Short,
}

#[derive(Clone, Copy)]
struct Format {
    notation: Notation,
    is_compact: bool,
}

impl<'h> FromTerm<'h> for Format {
    fn from_term(options: TermRef<'h>) -> Option<Self> {
        List::from_term(options)?.try_fold(Self::DEFAULT, |format, option| {
            let notation = match <(Atom, TermRef<'h>)>::from_term(option) {
                Some((tag, n)) if tag == atom!("scientific") => Notation::Scientific(n.as_small()?),
                Some((tag, n)) if tag == atom!("decimals") => Notation::Decimals(n.as_small()?),
                _ if option == atom!("short") => Notation::Short,
                _ if option == atom!("compact") => {
                    return Some(Self { is_compact: true, ..format });
                }
                _ => return None,
            };
            Some(Self { notation, ..format })
        })
    }
}

impl Format {
    const DEFAULT: Self = Self { notation: Notation::Scientific(20), is_compact: false };

    fn apply(self, value: f64) -> Option<String> {
        let places = |count: i64| usize::try_from(count).ok().filter(|&count| count < LONGEST);
        let mut text = match self.notation {
            Notation::Short => return Some(short(value)),
            // As in C, a negative precision counts as none.
            Notation::Scientific(..0) => scientific(value, 6)?,
            Notation::Scientific(count) => scientific(value, places(count)?)?,
            Notation::Decimals(count) => fixed(value, places(count)?),
        };
        if text.len() > LONGEST {
            return None;
        }
        if let (Notation::Decimals(1..), true) = (self.notation, self.is_compact) {
            text.truncate(text.trim_end_matches('0').len().max(text.find('.')? + 2));
        }
        Some(text)
    }
}

fn scientific(value: f64, places: usize) -> Option<String> {
    let text = format!("{value:.places$e}");
    let (mantissa, exponent) = text.split_once('e')?;
    Some(format!("{mantissa}e{:+03}", exponent.parse::<i32>().ok()?))
}

/// Where it all fits in 64 bits, OTP scales the fraction as a float and rounds a half up. That is
/// not always the nearest decimal.
fn fixed(value: f64, places: usize) -> String {
    if value.abs() > INEXACT || places > 18 {
        return format!("{value:.places$}");
    }
    let (sign, scale) = (sign_of(value), 10_u64.pow(places as u32));
    let fraction = (value.abs().fract() * scale as f64).round() as u64;
    let whole = value.abs() as u64 + fraction / scale;
    match places {
        0 => format!("{sign}{whole}"),
        _ => format!("{sign}{whole}.{:0places$}", fraction % scale),
    }
}

/// The fewest digits that read back as the same float, in whichever notation is shorter.
fn short(value: f64) -> String {
    let (sign, mut buffer) = (sign_of(value), ryu::Buffer::new());
    if value == 0.0 {
        return format!("{sign}0.0");
    }
    let text = buffer.format_finite(value.abs());
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let padded = [whole, fraction].concat();
    let digits = padded.trim_start_matches('0');
    // How many of the digits come before the point.
    let point = digits.len() as i32 - fraction.len() as i32 + exponent.parse().unwrap_or(0);
    let digits = digits.trim_end_matches('0');

    let (first, others) = digits.split_at(1);
    let scientific = format!("{sign}{first}.{others:0<1}e{}", point - 1);
    let width = point.unsigned_abs() as usize;
    let plain = match digits.split_at_checked(width) {
        _ if value.abs() >= INEXACT => return scientific,
        _ if point <= 0 => format!("{sign}0.{:0<width$}{digits}", ""),
        Some((whole, fraction)) => format!("{sign}{whole}.{fraction:0<1}"),
        None => format!("{sign}{digits:0<width$}.0"),
    };
    if plain.len() <= scientific.len() { plain } else { scientific }
}

fn sign_of(value: f64) -> &'static str {
    if value.is_sign_negative() { "-" } else { "" }
}

fn to_list(value: f64, format: Format) -> Option<Chars<String>> {
    format.apply(value).map(Chars)
}

fn to_binary<'h>(cx: &mut Context<'h>, value: f64, format: Format) -> Option<TermRef<'h>> {
    Some(cx.heap.bytes(format.apply(value)?.as_bytes()))
}

/// What a [`Reader`] has just read.
#[derive(Clone, Copy, Default)]
enum Part {
    #[default]
    Nothing,
    Sign,
    Whole,
    Point,
    Fraction,
    E,
    ExponentSign,
    Exponent,
}

/// Finds the longest float at the start of some text. Its point may be a comma.
#[derive(Default)]
struct Reader {
    part: Part,
    text: String,
    /// How much of the text is a float.
    len: usize,
}

impl Reader {
    /// Whether `byte` can come next in a float.
    fn take(&mut self, byte: u8) -> bool {
        use Part::*;
        self.part = match (self.part, byte) {
            (Nothing, b'+' | b'-') => Sign,
            (Nothing | Sign | Whole, b'0'..=b'9') => Whole,
            (Whole, b'.' | b',') => Point,
            (Point | Fraction, b'0'..=b'9') => Fraction,
            (Fraction, b'e' | b'E') => E,
            (E, b'+' | b'-') => ExponentSign,
            (E | ExponentSign | Exponent, b'0'..=b'9') => Exponent,
            _ => return false,
        };
        self.text.push(if byte == b',' { '.' } else { byte.into() });
        if let Fraction | Exponent = self.part {
            self.len = self.text.len();
        }
        true
    }

    fn float<'h>(&self, cx: &mut Context<'h>) -> Option<TermRef<'h>> {
        cx.heap.float(self.text[..self.len].parse().ok()?)
    }
}

async fn from_binary<'h>(cx: &mut Context<'h>, text: &'h [u8]) -> Option<TermRef<'h>> {
    let mut reader = Reader::default();
    for_each(&"binary_to_float", text.iter().take_while(|&&byte| reader.take(byte)), drop).await;
    // As in C, a zero byte ends the text. The old external format pads a float with those.
    reader.float(cx).filter(|_| matches!(text.get(reader.len), None | Some(0)))
}

/// The float that starts a list, and the rest.
pub(crate) async fn split<'h>(
    cx: &mut Context<'h>,
    list: TermRef<'h>,
) -> Option<(TermRef<'h>, TermRef<'h>)> {
    let mut reader = Reader::default();
    let take = |item| walk::byte(item).is_some_and(|byte| reader.take(byte));
    let rest = walk::take_while(&"list_to_float", list, take).await;
    let unused = reader.text[reader.len..].bytes().map(TermRef::from);
    Some((reader.float(cx)?, cx.heap.list(unused, rest)))
}

async fn from_list<'h>(cx: &mut Context<'h>, list: TermRef<'h>) -> Option<TermRef<'h>> {
    split(cx, list).await.and_then(|(float, rest)| rest.is_nil().then_some(float))
}
