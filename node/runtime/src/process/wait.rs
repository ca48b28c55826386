//! Why a process gave up its last slice, as `ps` shows it.

/// The name of what is awaited: one of the constants, or a trap's. It takes one word.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Wait(&'static &'static str);

static NOT_TRAPS: [&str; 4] = ["scheduler", "message", "reply", "future"];

impl Wait {
    /// It is new, or was preempted.
    pub(crate) const SCHEDULER: Self = Self(&NOT_TRAPS[0]);
    pub(crate) const MESSAGE: Self = Self(&NOT_TRAPS[1]);
    pub(crate) const REPLY: Self = Self(&NOT_TRAPS[2]);
    /// It awaits something that isn't the runtime's.
    pub(crate) const FUTURE: Self = Self(&NOT_TRAPS[3]);

    pub(crate) fn trap(name: &'static &'static str) -> Self {
        Self(name)
    }

    #[inline]
    pub(crate) fn is_trap(self) -> bool {
        !NOT_TRAPS.as_ptr_range().contains(&std::ptr::from_ref(self.0))
    }

    #[inline]
    pub(crate) fn is(self, constant: Self) -> bool {
        std::ptr::eq(self.0, constant.0)
    }

    pub(crate) fn name(self) -> &'static str {
        self.0
    }
}

impl Default for Wait {
    fn default() -> Self {
        Self::SCHEDULER
    }
}
