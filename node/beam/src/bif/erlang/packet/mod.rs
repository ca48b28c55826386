//! `erlang:decode_packet/3`, whose packets are those of sockets too.

pub(crate) mod extent;
mod http;

use trapline_term::heap::Alloc;
use trapline_term::view::List;
use trapline_term::{Atom, TermRef, atom, atoms};

use self::extent::{Extent, Limits};
use self::http::{Http, Text};
use crate::bif::binary::cut;
use crate::vm::{Context, FromTerm, IntoTerm};

bifs! { "erlang":
    "decode_packet" / 3 => plain decode_packet,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Packet {
    Raw,
    /// The length comes first, in so many bytes.
    Prefixed(usize),
    Line,
    Asn1,
    Cdr,
    Fcgi,
    Sunrm,
    Tls,
    Tpkt,
    HttpStart(Text),
    HttpHeader(Text),
}

impl FromTerm<'_> for Packet {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        Some(match term.as_int() {
            Some(0) => Self::Raw,
            Some(width @ (1 | 2 | 4)) => Self::Prefixed(width as usize),
            _ => match term.as_atom()?.as_str() {
                "raw" => Self::Raw,
                "line" => Self::Line,
                "asn1" => Self::Asn1,
                "cdr" => Self::Cdr,
                "fcgi" => Self::Fcgi,
                "sunrm" => Self::Sunrm,
                "ssl_tls" => Self::Tls,
                "tpkt" => Self::Tpkt,
                "http" => Self::HttpStart(Text::List),
                "http_bin" => Self::HttpStart(Text::Binary),
                "httph" => Self::HttpHeader(Text::List),
                "httph_bin" => Self::HttpHeader(Text::Binary),
                _ => return None,
            },
        })
    }
}

fn limits(packet: Packet, options: List<'_>) -> Option<Limits> {
    let mut limits = Limits { packet_size: None, line_length: None, delimiter: b'\n' };
    for option in options {
        let (name, value) = <(Atom, u32)>::from_term(option)?;
        let limit = Some(value as usize).filter(|&limit| limit > 0);
        match name.as_str() {
            "packet_size" => limits.packet_size = limit,
            "line_length" => limits.line_length = limit,
            "line_delimiter" if packet == Packet::Line => {
                limits.delimiter = value.try_into().ok()?;
            }
            _ => return None,
        }
    }
    Some(limits)
}

fn decode_packet<'h>(
    cx: &mut Context<'h>,
    packet: Packet,
    binary: TermRef<'h>,
    options: List<'h>,
) -> Option<TermRef<'h>> {
    let bytes = binary.as_bytes()?;
    let len = match extent::of(packet, bytes, limits(packet, options)?) {
        Extent::Known(len) if len <= bytes.len() => len,
        Extent::Known(len) => return Some(cx.make((atom!("more"), len))),
        Extent::Unknown => return Some(cx.make((atom!("more"), atom!("undefined")))),
        Extent::Invalid => return Some(cx.make((atoms::ERROR, atom!("invalid")))),
    };
    let content = match packet {
        Packet::Prefixed(width) => cut(cx, binary, width..len),
        // The padding is dropped.
        Packet::Fcgi => cut(cx, binary, 0..len - usize::from(bytes[6])),
        _ => parse(&mut cx.heap, packet, TermRef::nil(), &bytes[..len])
            .unwrap_or_else(|| cut(cx, binary, 0..len)),
    };
    let rest = cut(cx, binary, len..bytes.len());
    Some(cx.make((atoms::OK, content, rest)))
}

/// The term for a whole packet, unless its type leaves it as bytes. `socket` is where it came from.
pub(crate) fn parse<'h>(
    heap: &mut Alloc<'h>,
    packet: Packet,
    socket: TermRef<'h>,
    bytes: &[u8],
) -> Option<TermRef<'h>> {
    match packet {
        Packet::Tls => Some(tls_record(heap, socket, bytes)),
        Packet::HttpStart(text) => Some(Http { heap, text }.start_line(bytes)),
        Packet::HttpHeader(text) => Some(Http { heap, text }.header(bytes)),
        _ => None,
    }
}

/// The hello of SSL 2 is given the form of a later version's handshake.
fn tls_record<'h>(heap: &mut Alloc<'h>, socket: TermRef<'h>, record: &[u8]) -> TermRef<'h> {
    const HANDSHAKE: u8 = 22;

    let (kind, version, data) = if extent::is_ssl2_hello(record) {
        let [_, size @ ..] = (record.len() as u32 - 3).to_be_bytes();
        (HANDSHAKE, (record[3], record[4]), [&[1][..], &size, &record[3..]].concat())
    } else {
        (record[0], (record[1], record[2]), record[5..].to_vec())
    };
    (atom!("ssl_tls"), socket, kind, version, &data[..]).into_term(heap)
}
