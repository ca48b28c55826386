//! Atoms that always exist, for use in constants and patterns.

use crate::Atom;

macro_rules! predefined {
    ($($name:ident = $text:literal,)*) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($name),* }

        pub(crate) const TEXTS: &[&str] = &[$($text),*];

        $(
            #[doc = concat!("`", $text, "`")]
            pub const $name: Atom = Atom::from_index(Index::$name as u32);
        )*
    };
}

predefined! {
    ALIAS = "alias",
    BADARG = "badarg",
    ERROR = "error",
    FALSE = "false",
    INFINITY = "infinity",
    KILL = "kill",
    KILLED = "killed",
    MAILBOX_OVERFLOW = "mailbox_overflow",
    NIL = "nil",
    NOCONNECTION = "noconnection",
    NODEDOWN = "nodedown",
    NODEUP = "nodeup",
    NOPROC = "noproc",
    NORMAL = "normal",
    OK = "ok",
    PANIC = "panic",
    PROCESS = "process",
    SHUTDOWN = "shutdown",
    SYSTEM_LIMIT = "system_limit",
    TIMEOUT = "timeout",
    TRUE = "true",
    UNDECODABLE = "undecodable",
    UNDEF = "undef",
    UNDEFINED = "undefined",
    DOWN = "DOWN",
    EXIT = "EXIT",
    NONODE_NOHOST = "nonode@nohost",
}
