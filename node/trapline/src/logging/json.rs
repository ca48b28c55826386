//! An event as one JSON object.

use std::fmt;

use tracing::{Event, Subscriber};
use tracing_subscriber::fmt::format::{self, Format, JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent};
use tracing_subscriber::registry::LookupSpan;

/// The keys that the formatter writes by itself.
const OWN_KEYS: [&str; 5] = ["timestamp", "level", "target", "span", "spans"];

/// Puts an event's fields beside the formatter's own keys, unless one has the name of such a key.
/// A reader would then take the field for it, so they all go under `fields`.
pub(super) struct Json {
    flat: Format<format::Json>,
    nested: Format<format::Json>,
}

impl Json {
    pub(super) fn new() -> Self {
        let nested = Format::default().json();
        Self { flat: nested.clone().flatten_event(true), nested }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for Json {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let clashes = event.fields().any(|field| OWN_KEYS.contains(&field.name()));
        let format = if clashes { &self.nested } else { &self.flat };
        format.format_event(context, writer, event)
    }
}
