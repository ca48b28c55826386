//! How long the first packet in some bytes is.

use memchr::{memchr, memchr_iter};
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};

use super::Packet;

pub(crate) enum Extent {
    /// With its header. Not all of it need be there.
    Known(usize),
    Unknown,
    Invalid,
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// A longer packet is invalid.
    pub(crate) packet_size: Option<usize>,
    /// A longer line is cut.
    pub(crate) line_length: Option<usize>,
    pub(crate) delimiter: u8,
}

impl Limits {
    fn is_over(&self, size: usize) -> bool {
        self.packet_size.is_some_and(|limit| size > limit)
    }

    fn framed(&self, header: usize, body: usize) -> Extent {
        match self.is_over(body) || header + body > i32::MAX as usize {
            true => Extent::Invalid,
            false => Extent::Known(header + body),
        }
    }
}

pub(crate) fn of(packet: Packet, bytes: &[u8], limits: Limits) -> Extent {
    let header = match packet {
        Packet::Raw if bytes.is_empty() => return Extent::Unknown,
        Packet::Raw => return Extent::Known(bytes.len()),
        Packet::Line => return line(bytes, limits),
        Packet::HttpStart(_) => return http_line(bytes, limits, false),
        Packet::HttpHeader(_) => return http_line(bytes, limits, true),
        Packet::Asn1 => return asn1(bytes, limits).unwrap_or(Extent::Unknown),
        Packet::Prefixed(width) => width,
        Packet::Sunrm | Packet::Tpkt => 4,
        Packet::Tls => 5,
        Packet::Fcgi => 8,
        Packet::Cdr => 12,
    };
    let Some(head) = bytes.get(..header) else { return Extent::Unknown };
    let body = match packet {
        Packet::Prefixed(_) => Some(number(head)),
        Packet::Sunrm => Some(number(head) & 0x7FFF_FFFF),
        Packet::Tpkt if head[0] == 3 => number(&head[2..]).checked_sub(header),
        Packet::Tls if is_ssl2_hello(head) => (number(&head[..2]) & 0x7FFF).checked_sub(3),
        Packet::Tls => Some(number(&head[3..])),
        Packet::Fcgi if head[0] == 1 => Some(number(&head[4..6]) + usize::from(head[6])),
        Packet::Cdr if head.starts_with(b"GIOP") => {
            let (size, is_little_endian) = (number(&head[8..]) as u32, head[6] & 1 == 1);
            Some(if is_little_endian { size.swap_bytes() } else { size } as usize)
        }
        _ => None,
    };
    body.map_or(Extent::Invalid, |body| limits.framed(header, body))
}

pub(super) fn is_ssl2_hello(record: &[u8]) -> bool {
    matches!(record, [0x80..=0xFF, _, 1, ..])
}

fn number(big_endian: &[u8]) -> usize {
    big_endian.iter().fold(0, |high, &byte| high << 8 | usize::from(byte))
}

/// `None` if the tag and the length aren't all there.
fn asn1(bytes: &[u8], limits: Limits) -> Option<Extent> {
    let tag = match bytes.first()? & 0x1F {
        0x1F => 2 + bytes[1..].iter().position(|&byte| byte < 0x80)?,
        _ => 1,
    };
    Some(match usize::from(*bytes.get(tag)?) {
        body @ ..0x80 => limits.framed(tag + 1, body),
        long => match bytes[tag + 1..].get(..long - 0x80)? {
            size if size.len() > 4 => Extent::Invalid,
            size => limits.framed(tag + 1 + size.len(), number(size)),
        },
    })
}

fn line(bytes: &[u8], limits: Limits) -> Extent {
    let len = memchr(limits.delimiter, bytes).map(|at| at + 1);
    reductions::spend(len.unwrap_or(bytes.len()) / BYTES_PER_REDUCTION);
    match len {
        _ if limits.is_over(len.unwrap_or(bytes.len())) => Extent::Invalid,
        Some(len) => Extent::Known(len.min(limits.line_length.unwrap_or(len))),
        None => match limits.line_length {
            Some(len) if len <= bytes.len() => Extent::Known(len),
            _ => Extent::Unknown,
        },
    }
}

/// A header goes on in the next line if that starts with white space. No line is ever cut.
fn http_line(bytes: &[u8], limits: Limits, is_header: bool) -> Extent {
    if let b"\n" | b"\r\n" = bytes {
        return Extent::Known(bytes.len());
    }
    let limits = Limits { packet_size: limits.packet_size.or(limits.line_length), ..limits };
    let goes_on =
        |&len: &usize| is_header && len > 2 && matches!(bytes.get(len), Some(b' ' | b'\t'));
    let len = memchr_iter(b'\n', bytes).map(|at| at + 1).find(|len| !goes_on(len));
    reductions::spend(len.unwrap_or(bytes.len()) / BYTES_PER_REDUCTION);
    match len {
        Some(len) if limits.is_over(len) => Extent::Invalid,
        Some(len) if is_header && len == bytes.len() => Extent::Unknown,
        Some(len) => Extent::Known(len),
        None if limits.is_over(bytes.len() + 1) => Extent::Invalid,
        None => Extent::Unknown,
    }
}
