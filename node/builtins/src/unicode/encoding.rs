//! One character to and from bytes.

/// How characters are written in a binary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// Erlang's `utf8` and `unicode`.
    #[default]
    Utf8,
    /// ISO 8859-1: a byte for each of the first 256 characters.
    Latin1,
    /// Erlang's `utf16` and `{utf16, big}`.
    Utf16Big,
    /// Erlang's `{utf16, little}`.
    Utf16Little,
    /// Erlang's `utf32` and `{utf32, big}`.
    Utf32Big,
    /// Erlang's `{utf32, little}`.
    Utf32Little,
}

/// The most bytes that a character takes in any encoding.
pub(super) const MAX_LEN: usize = 4;

/// What some bytes start with.
pub(super) enum Decoded {
    /// A character, and its length.
    Char(char, usize),
    /// They are all the beginning of one character.
    Incomplete,
    Invalid,
}

impl Encoding {
    pub(super) fn has(self, c: char) -> bool {
        self != Self::Latin1 || u8::try_from(c).is_ok()
    }

    /// The bytes in a code unit.
    pub(super) fn unit_len(self) -> usize {
        match self {
            Self::Utf8 | Self::Latin1 => 1,
            Self::Utf16Big | Self::Utf16Little => 2,
            Self::Utf32Big | Self::Utf32Little => 4,
        }
    }

    /// Appends a character that the encoding [has](Self::has).
    pub(super) fn encode(self, c: char, out: &mut Vec<u8>) {
        let mut utf16 = |bytes: fn(u16) -> [u8; 2]| {
            out.extend(c.encode_utf16(&mut [0; 2]).iter().copied().flat_map(bytes));
        };
        match self {
            Self::Utf16Big => utf16(u16::to_be_bytes),
            Self::Utf16Little => utf16(u16::to_le_bytes),
            Self::Utf8 if !c.is_ascii() => out.extend(c.encode_utf8(&mut [0; MAX_LEN]).bytes()),
            Self::Utf8 | Self::Latin1 => out.push(c as u8),
            Self::Utf32Big => out.extend(u32::from(c).to_be_bytes()),
            Self::Utf32Little => out.extend(u32::from(c).to_le_bytes()),
        }
    }

    /// `bytes` isn't empty.
    #[inline]
    pub(super) fn decode(self, bytes: &[u8]) -> Decoded {
        match self {
            Self::Utf8 if !bytes[0].is_ascii() => utf8(bytes),
            Self::Utf8 | Self::Latin1 => Decoded::Char(bytes[0].into(), 1),
            Self::Utf16Big => wide(bytes, |word| utf16(word, u16::from_be_bytes)),
            Self::Utf16Little => wide(bytes, |word| utf16(word, u16::from_le_bytes)),
            Self::Utf32Big => wide(bytes, |word| utf32(u32::from_be_bytes(word))),
            Self::Utf32Little => wide(bytes, |word| utf32(u32::from_le_bytes(word))),
        }
    }
}

/// Like OTP, this judges a sequence's value only once it has all its bytes.
fn utf8(bytes: &[u8]) -> Decoded {
    let len @ 2..=MAX_LEN = bytes[0].leading_ones() as usize else { return Decoded::Invalid };
    match bytes.get(..len) {
        Some(whole) => match str::from_utf8(whole).ok().and_then(|text| text.chars().next()) {
            Some(c) => Decoded::Char(c, len),
            None => Decoded::Invalid,
        },
        None if bytes[1..].iter().all(|byte| byte.leading_ones() == 1) => Decoded::Incomplete,
        None => Decoded::Invalid,
    }
}

/// Decodes UTF-16 or UTF-32 with `read`, which takes four bytes whether it needs them or not.
fn wide(bytes: &[u8], read: impl Fn([u8; MAX_LEN]) -> Option<(char, usize)>) -> Decoded {
    /// If any bytes can complete a character, those of one of these can: zeros, low surrogates, or
    /// the plane that takes a little-endian number out of the surrogates' range.
    const PADDINGS: [[u8; MAX_LEN]; 3] = [[0; 4], [0xDC; 4], [0, 0, 1, 0]];

    let known = bytes.len().min(MAX_LEN);
    let padded = PADDINGS.into_iter().find_map(|mut word| {
        word[..known].copy_from_slice(&bytes[..known]);
        read(word)
    });
    match padded {
        Some((c, len)) if len <= known => Decoded::Char(c, len),
        Some(_) => Decoded::Incomplete,
        None => Decoded::Invalid,
    }
}

fn utf16([a, b, c, d]: [u8; MAX_LEN], unit: fn([u8; 2]) -> u16) -> Option<(char, usize)> {
    let c = char::decode_utf16([unit([a, b]), unit([c, d])]).next()?.ok()?;
    Some((c, 2 * c.len_utf16()))
}

fn utf32(value: u32) -> Option<(char, usize)> {
    Some((char::from_u32(value)?, 4))
}
