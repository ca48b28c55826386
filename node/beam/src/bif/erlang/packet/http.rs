//! The lines that start an HTTP message.

use trapline_runtime::internal::beam::reductions;
use trapline_term::heap::Alloc;
use trapline_term::{TermRef, atom, atom_from_literal};

use crate::vm::IntoTerm;

const METHODS: &str = "OPTIONS GET HEAD POST PUT DELETE TRACE";
/// The header fields that become atoms. A field's number is its position here.
const FIELDS: &str = "Cache-Control Connection Date Pragma Transfer-Encoding Upgrade Via Accept \
    Accept-Charset Accept-Encoding Accept-Language Authorization From Host If-Modified-Since \
    If-Match If-None-Match If-Range If-Unmodified-Since Max-Forwards Proxy-Authorization Range \
    Referer User-Agent Age Location Proxy-Authenticate Public Retry-After Server Vary Warning \
    Www-Authenticate Allow Content-Base Content-Encoding Content-Language Content-Length \
    Content-Location Content-Md5 Content-Range Content-Type Etag Expires Last-Modified \
    Accept-Ranges Set-Cookie Set-Cookie2 X-Forwarded-For Cookie Keep-Alive Proxy-Connection";
/// A longer name keeps its case.
const LONGEST_CAPITALIZED: usize = 50;

/// What a string in the result is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Text {
    List,
    Binary,
}

pub(super) struct Http<'a, 'h> {
    pub(super) heap: &'a mut Alloc<'h>,
    pub(super) text: Text,
}

/// What is left of a line.
struct Scanner<'l>(&'l [u8]);

impl<'l> Scanner<'l> {
    fn of(line: &'l [u8]) -> Self {
        Self(line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line))
    }

    fn take(&mut self, is_wanted: impl Fn(u8) -> bool) -> &'l [u8] {
        let taken;
        (taken, self.0) =
            self.0.split_at(self.0.iter().take_while(|&&byte| is_wanted(byte)).count());
        taken
    }

    fn skip(&mut self, prefix: &[u8]) -> Option<()> {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest)
    }

    /// `None` if there are none.
    fn spaces(&mut self) -> Option<()> {
        self.take(is_space).first().map(drop)
    }

    fn token(&mut self) -> &'l [u8] {
        self.take(|byte| matches!(byte, b'!'..0x80) && !br#"()<>@,;:\"/[]?={}"#.contains(&byte))
    }

    /// One that is too large wraps, as in OTP.
    fn number(&mut self) -> Option<i32> {
        let digits =
            self.take(|byte| byte.is_ascii_digit()).iter().map(|digit| i32::from(digit - b'0'));
        digits.reduce(|high, digit| high.wrapping_mul(10).wrapping_add(digit))
    }

    fn version(&mut self) -> Option<(i32, i32)> {
        self.skip(b"HTTP/")?;
        let major = self.number()?;
        self.skip(b".")?;
        Some((major, self.number()?))
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// The place of `word` among `words`, from 1, and its atom.
fn known<'h>(words: &'static str, word: &[u8]) -> Option<(u32, TermRef<'h>)> {
    let (number, word) = (1..).zip(words.split(' ')).find(|(_, other)| other.as_bytes() == word)?;
    Some((number, atom_from_literal(word).into()))
}

fn capitalized(name: &[u8]) -> Vec<u8> {
    let mut starts_word = true;
    let change = |&byte: &u8| {
        let changed =
            if starts_word { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() };
        starts_word = byte == b'-' && !starts_word;
        changed
    };
    if name.len() > LONGEST_CAPITALIZED { name.to_vec() } else { name.iter().map(change).collect() }
}

impl<'h> Http<'_, 'h> {
    pub(super) fn start_line(mut self, line: &[u8]) -> TermRef<'h> {
        let parse = if line.starts_with(b"HTTP/") { Self::response } else { Self::request };
        parse(&mut self, Scanner::of(line)).unwrap_or_else(|| self.error(line))
    }

    pub(super) fn header(mut self, line: &[u8]) -> TermRef<'h> {
        let mut rest = Scanner::of(line);
        if rest.0.is_empty() {
            return atom!("http_eoh").into();
        }
        let name = rest.token();
        let Some(()) = rest.skip(b":") else { return self.error(line) };
        rest.spaces();
        let usual = capitalized(name);
        let (number, field) = known(FIELDS, &usual).unwrap_or_else(|| (0, self.string(&usual)));
        let (name, value) = (self.string(name), self.string(rest.0));
        (atom!("http_header"), number, field, name, value).into_term(self.heap)
    }

    fn string(&mut self, bytes: &[u8]) -> TermRef<'h> {
        reductions::spend(bytes.len() / 16);
        match self.text {
            Text::List => self.heap.list(bytes.iter().map(|&byte| byte.into()), TermRef::nil()),
            Text::Binary => self.heap.bytes(bytes),
        }
    }

    fn error(&mut self, line: &[u8]) -> TermRef<'h> {
        let line = self.string(line);
        (atom!("http_error"), line).into_term(self.heap)
    }

    fn response(&mut self, mut rest: Scanner<'_>) -> Option<TermRef<'h>> {
        let version = rest.version()?;
        rest.spaces()?;
        let status = rest.number().unwrap_or(0);
        rest.spaces().or(rest.0.is_empty().then_some(()))?;
        let phrase = self.string(rest.0);
        Some((atom!("http_response"), version, status, phrase).into_term(self.heap))
    }

    fn request(&mut self, mut rest: Scanner<'_>) -> Option<TermRef<'h>> {
        let method = Some(rest.token()).filter(|method| !method.is_empty())?;
        rest.spaces()?;
        let uri = Some(rest.take(|byte| !is_space(byte))).filter(|uri| !uri.is_empty())?;
        rest.spaces();
        let version = if rest.0.is_empty() { (0, 9) } else { rest.version()? };
        let method = known(METHODS, method).map_or_else(|| self.string(method), |known| known.1);
        let uri = self.uri(uri);
        Some((atom!("http_request"), method, uri, version).into_term(self.heap))
    }

    fn uri(&mut self, uri: &[u8]) -> TermRef<'h> {
        let mut rest = Scanner(uri);
        let scheme = rest.take(|byte| byte != b':');
        match uri {
            b"*" => atom!("*").into(),
            [_] | [b'/', ..] => {
                let path = self.string(uri);
                (atom!("abs_path"), path).into_term(self.heap)
            }
            _ if let Some((_, scheme)) = known("http https", &scheme.to_ascii_lowercase())
                && rest.skip(b"://").is_some() =>
            {
                self.absolute_uri(scheme, rest)
            }
            _ if rest.skip(b":").is_some() => {
                let (scheme, rest) = (self.string(scheme), self.string(rest.0));
                (atom!("scheme"), scheme, rest).into_term(self.heap)
            }
            _ => self.string(uri),
        }
    }

    fn absolute_uri(&mut self, scheme: TermRef<'h>, mut rest: Scanner<'_>) -> TermRef<'h> {
        let authority = rest.take(|byte| byte != b'/');
        let path = self.string(if rest.0.is_empty() { b"/" } else { rest.0 });
        // An IPv6 address has colons of its own, between brackets.
        let bracket =
            authority.iter().position(|&byte| byte == b']').filter(|_| authority[0] == b'[');
        let colon = authority.iter().position(|&byte| byte == b':').unwrap_or(authority.len());
        let (host, rest) = authority.split_at(bracket.map_or(colon, |at| at + 1));
        let (host, mut rest) = (self.string(host), Scanner(rest));
        let port = rest.skip(b":").and_then(|()| rest.number());
        let port = port.filter(|&port| port != 0 && rest.0.is_empty());
        let port = port.map_or(atom!("undefined").into(), TermRef::from);
        (atom!("absoluteURI"), scheme, host, port, path).into_term(self.heap)
    }
}
