//! Who runs the workloads.

use std::fmt;

use clap::ValueEnum;

use crate::workload::Workload;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Subject {
    /// Trapline, with Rust processes
    Rust,
    /// Trapline, running `workloads.erl`
    Bytecode,
    /// Erlang/OTP, running the same
    Otp,
    Actix,
    Kameo,
    Ractor,
    /// A floor for the remote workloads: bytes on a socket
    Tcp,
    /// Another: bytes on a gRPC stream
    Tonic,
}

impl Subject {
    pub(crate) fn runs(self, workload: Workload) -> bool {
        match self {
            Self::Rust => true,
            Self::Bytecode | Self::Otp => Workload::shared().any(|shared| shared == workload),
            Self::Actix | Self::Kameo | Self::Ractor => workload.is_for_libraries(),
            Self::Tcp | Self::Tonic => workload.needs_peer(),
        }
    }

    pub(crate) fn needs_otp(self) -> bool {
        matches!(self, Self::Bytecode | Self::Otp)
    }

    pub(crate) fn is_floor(self) -> bool {
        matches!(self, Self::Tcp | Self::Tonic)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}
