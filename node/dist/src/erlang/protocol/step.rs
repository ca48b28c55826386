//! The messages of the handshake, as bytes. On the wire each has a 16-bit length before it.

use md5::{Digest, Md5};
use trapline_runtime::Cause;

use super::{Flags, take};
use crate::cookie::Cookie;
use crate::erlang::packet::sized;
use crate::protocol::violation;

/// A step has a name of at most 255 characters and a few numbers. The rest is room for additions.
pub const LONGEST_STEP: usize = 2048;

/// What a node says of itself.
#[derive(Debug, Clone)]
pub struct Hello {
    /// Its flags. After the handshake, only those that both nodes have.
    pub flags: Flags,
    /// Tells this run of the node from others.
    pub creation: u32,
    /// The name stays text, so that an unauthenticated client creates no atom.
    pub(super) name: String,
}

/// A step to send.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Name(&'a Hello),
    Status(&'a str),
    /// The status that gives a dialler its name.
    Named(&'a Hello),
    Challenge(&'a Hello, u32),
    Reply(u32, [u8; 16]),
    Ack([u8; 16]),
}

impl Step<'_> {
    pub(super) fn write(self, out: &mut Vec<u8>) {
        let introduce = |hello: &Hello, challenge: &[u8]| {
            let (flags, creation) = (hello.flags.0.to_be_bytes(), hello.creation.to_be_bytes());
            [&b"N"[..], &flags, challenge, &creation, &sized(hello.name.as_bytes())].concat()
        };
        out.extend(sized(&match self {
            Self::Name(hello) => introduce(hello, &[]),
            Self::Status(status) => [b"s", status.as_bytes()].concat(),
            Self::Named(Hello { name, creation, .. }) => {
                [&b"snamed:"[..], &sized(name.as_bytes()), &creation.to_be_bytes()].concat()
            }
            Self::Challenge(hello, challenge) => introduce(hello, &challenge.to_be_bytes()),
            Self::Reply(challenge, digest) => {
                [&b"r"[..], &challenge.to_be_bytes(), &digest].concat()
            }
            Self::Ack(digest) => [&b"a"[..], &digest].concat(),
        }));
    }
}

pub(super) fn name(step: &[u8]) -> Result<Hello, Cause> {
    if step.starts_with(b"n") {
        return Err(violation("the other node has the handshake of OTP 22 or older"));
    }
    introduction::<0>(step).map(|(hello, _)| hello).ok_or_else(|| violation("expected a name"))
}

pub(super) fn status(step: &[u8]) -> Result<&[u8], Cause> {
    step.strip_prefix(b"s").ok_or_else(|| violation("expected a status"))
}

pub(super) fn challenge(step: &[u8]) -> Result<(Hello, u32), Cause> {
    let (hello, challenge) = introduction(step).ok_or_else(|| violation("expected a challenge"))?;
    Ok((hello, u32::from_be_bytes(challenge)))
}

/// The dialler's own challenge, and its digest.
pub(super) fn reply(step: &[u8]) -> Result<(u32, [u8; 16]), Cause> {
    let parts = step
        .strip_prefix(b"r")
        .and_then(|mut rest| Some((u32::from_be_bytes(take(&mut rest)?), rest.try_into().ok()?)));
    parts.ok_or_else(|| violation("expected the reply to a challenge"))
}

pub(super) fn ack(step: &[u8]) -> Result<[u8; 16], Cause> {
    let digest = step.strip_prefix(b"a").and_then(|digest| digest.try_into().ok());
    digest.ok_or_else(|| violation("expected the answer to a challenge"))
}

/// A hello with `N` bytes of challenge in it. Whatever follows the name is for later versions.
fn introduction<const N: usize>(step: &[u8]) -> Option<(Hello, [u8; N])> {
    let rest = &mut step.strip_prefix(b"N")?;
    let flags = Flags(u64::from_be_bytes(take(rest)?));
    let challenge = take(rest)?;
    let creation = u32::from_be_bytes(take(rest)?);
    let length = u16::from_be_bytes(take(rest)?);
    let name = String::from_utf8_lossy(rest.get(..length.into())?).into_owned();
    Some((Hello { flags, creation, name }, challenge))
}

/// The proof that one knows the cookie.
pub(super) fn digest(cookie: &Cookie, challenge: u32) -> [u8; 16] {
    Md5::new().chain_update(cookie.expose()).chain_update(challenge.to_string()).finalize().into()
}

/// Checks a proof, in constant time.
pub(super) fn verify(cookie: &Cookie, challenge: u32, proof: [u8; 16]) -> Result<(), Cause> {
    let difference = u128::from_ne_bytes(digest(cookie, challenge)) ^ u128::from_ne_bytes(proof);
    if std::hint::black_box(difference) == 0 { Ok(()) } else { Err(Cause::WrongCookie) }
}
