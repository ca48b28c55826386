//! IP and socket addresses, for which serde has a compact form and a text.
//!
//! The compact form of a `SocketAddrV6` has no room for a scope id, so an address that has one is
//! written as its text.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use serde::de;

use super::any_state::AnyState;
use super::de::Deserializer;
use super::hints::NO_HINTS;
use crate::etf::read::Reader;
use crate::etf::tag;

/// How the compact form of a `SocketAddrV6` starts: `{{Byte1, ..., Byte16}, Port}`.
pub(super) const COMPACT_V6_SOCKET: &[u8] = &[tag::SMALL_TUPLE, 2, tag::SMALL_TUPLE, 16];

/// Whether the term that `encoded` starts with is the text of an address with a scope id.
#[inline]
pub(super) fn is_scoped(encoded: &[u8]) -> bool {
    let [tag::BINARY, 0, 0, 0, len, ref rest @ ..] = *encoded else { return false };
    let Some(text @ [b'[', ..]) = rest.get(..len.into()) else { return false };
    let address = String::from_utf8_lossy(text).parse::<SocketAddrV6>();
    address.is_ok_and(|address| address.scope_id() != 0)
}

impl<'de> Deserializer<'de, '_> {
    /// Reads the term at `start` if an address is wanted and it is one, and gives its text.
    pub(super) fn address(&mut self, start: Reader<'de>) -> Option<String> {
        fn read<'de, A: de::Deserialize<'de> + ToString>(
            de: &mut Deserializer<'de, '_>,
        ) -> Option<String> {
            A::deserialize(de).ok().as_ref().map(A::to_string)
        }

        if !self.any.hints.has_addresses {
            return None;
        }
        let readers = [
            read::<SocketAddr>,
            read::<IpAddr>,
            read::<SocketAddrV4>,
            read::<SocketAddrV6>,
            read::<Ipv4Addr>,
            read::<Ipv6Addr>,
        ];
        readers.into_iter().find_map(|read| {
            let mut de =
                Deserializer::new(start, self.limits(), AnyState::new(&NO_HINTS, 0, false));
            read(&mut de).inspect(|_| self.reader = de.reader)
        })
    }
}
