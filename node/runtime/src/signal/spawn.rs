//! The request to start a process by its function's name.

use trapline_term::{Pid, Ref};
use trapline_types::SpawnOptions;

use super::Payload;

/// A request to start a process by its function's name.
#[derive(Debug, Clone, PartialEq)]
pub struct SpawnRequest {
    pub from: Pid,
    /// Names the request, and is its monitor and its alias if it has them.
    pub request: Ref,
    /// The function's module. It is text, so that a request creates no atom.
    pub module: String,
    pub function: String,
    pub arity: u32,
    /// The arguments, as a list.
    pub args: Payload,
    pub link: bool,
    pub monitor: bool,
    /// Whether to send the function's result to `request`.
    pub answer: bool,
    pub options: SpawnOptions,
    /// An encoded list of Erlang's spawn options besides `link` and `monitor`, or else empty.
    pub erlang_options: Vec<u8>,
    /// Whether a missing function or unfit arguments end the child, as in Erlang. Otherwise they
    /// refuse the request.
    pub unchecked: bool,
}

impl SpawnRequest {
    /// How long `erlang_options` may be. They are in the envelope, which is never sent in chunks.
    pub const LONGEST_OPTIONS: usize = 4096;

    /// A request without a link, a monitor or options.
    pub fn new(from: Pid, request: Ref, name: (String, String, u32), args: Payload) -> Self {
        let (module, function, arity) = name;
        let (link, monitor, answer, options, erlang_options, unchecked) = Default::default();
        Self {
            from,
            request,
            module,
            function,
            arity,
            args,
            link,
            monitor,
            answer,
            options,
            erlang_options,
            unchecked,
        }
    }
}
