//! What a process says that it is, for listings and logs.

use std::fmt::{self, Display, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::DropGuard;

/// The most of a label that is shown, in bytes.
const LONGEST: usize = 256;

/// A process's label. It is one allocation, and becomes text only when someone looks.
#[derive(Clone)]
pub struct Label(Arc<dyn Display + Send + Sync>);

struct Guarded<T>(DropGuard<T>);

impl<T: Display> Display for Guarded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.get().fmt(f)
    }
}

impl Label {
    /// A label that shows as `value` does.
    pub fn new(value: impl Display + Send + Sync + 'static) -> Self {
        Self(Arc::new(Guarded(DropGuard::new(value))))
    }

    /// The text, which ends in an ellipsis if it is too long, or if its `Display` fails or panics.
    /// That is a user's code, so hold no lock.
    pub fn text(&self) -> String {
        let mut text = Capped(String::new());
        let written = catch_unwind(AssertUnwindSafe(|| write!(text, "{}", self.0)));
        if matches!(written, Ok(Ok(()))) { text.0 } else { text.0 + "…" }
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.text())
    }
}

/// Fails once it is full, which ends the formatting.
struct Capped(String);

impl Write for Capped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(LONGEST - self.0.len());
        self.0.push_str(&text[..fits]);
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}
