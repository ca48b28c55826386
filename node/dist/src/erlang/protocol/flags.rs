//! The features that a node says it has.

use std::ops::BitOr;

/// A set of distribution flags.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flags(pub u64);

impl Flags {
    /// The node is visible. A connection is if both its ends are.
    pub const PUBLISHED: Self = Self(0x1);
    /// Monitors by pid.
    pub const MONITOR: Self = Self(0x8);
    /// Monitors by name.
    pub const MONITOR_NAME: Self = Self(0x20);
    /// Exit reasons follow the control message, as payloads.
    pub const EXIT_PAYLOAD: Self = Self(0x40_0000);
    /// Large signals go in parts, and every frame has a header.
    pub const FRAGMENTS: Self = Self(0x80_0000);
    /// Spawn requests and replies.
    pub const SPAWN: Self = Self(0x1 << 32);
    /// The dialler has only a host, and asks for a name.
    pub const NAME_ME: Self = Self(0x2 << 32);
    /// Sends to aliases.
    pub const ALIAS: Self = Self(0x8 << 32);
    /// Exits to aliases, and priority signals. It is new in OTP 28.
    pub const ALTACT: Self = Self(0x20 << 32);

    const UNICODE_IO: Self = Self(0x1000);
    const SEND_SENDER: Self = Self(0x8_0000);
    const NATIVE_RECORDS: Self = Self(0x40 << 32);
    /// The forms of terms that OTP 25 requires, and its handshake.
    const OTP_25: Self = Self(0x107_0F94);
    /// Stands for all of `OTP_25`.
    const OTP_25_DIGEST: Self = Self(0x400_0000);
    const UNLINK_ID: Self = Self(0x200_0000);
    const WIDE_IDS: Self = Self(0x4 << 32);

    /// What a peer must have.
    pub const REQUIRED: Self = Self(Self::OTP_25.0 | Self::UNLINK_ID.0 | Self::WIDE_IDS.0);

    /// What every Trapline node has. Without the atom cache a payload can be decoded at any later time, by its receiver.
    pub const OFFERED: Self = Self(
        Self::REQUIRED.0
            | Self::OTP_25_DIGEST.0
            | Self::MONITOR.0
            | Self::MONITOR_NAME.0
            | Self::UNICODE_IO.0
            | Self::SEND_SENDER.0
            | Self::EXIT_PAYLOAD.0
            | Self::FRAGMENTS.0
            | Self::SPAWN.0
            | Self::ALIAS.0
            | Self::ALTACT.0
            | Self::NATIVE_RECORDS.0,
    );

    /// Whether all of `flags` are in the set.
    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 == flags.0
    }

    /// What a node with `own` shares with one that has these flags, or else which required ones that lacks.
    pub(super) fn negotiate(self, own: Self) -> Result<Self, u64> {
        let theirs = if self.has(Self::OTP_25_DIGEST) { self | Self::OTP_25 } else { self };
        match Self::REQUIRED.0 & !theirs.0 {
            0 => Ok(Self(theirs.0 & own.0)),
            missing => Err(missing),
        }
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
