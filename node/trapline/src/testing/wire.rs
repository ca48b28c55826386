//! Forces the messages between one node's processes through the wire format.

use std::any::Any;
use std::sync::Arc;

use trapline_runtime::internal::trapline::{Interposer, Pcb};

#[derive(Debug)]
pub(super) struct ForcedWire;

/// A process has one if its message type has serde.
#[derive(Default)]
struct Encoder(Option<Arc<dyn Any + Send + Sync>>);

impl Interposer for ForcedWire {
    fn meet(&self, process: &Pcb, encoder: Arc<dyn Any + Send + Sync>) {
        process.update(|it| *it.local_mut() = Encoder(Some(encoder)));
    }

    fn encoder(&self, to: &Pcb) -> Option<Arc<dyn Any + Send + Sync>> {
        // What a process sends to itself never crosses a wire, wherever it runs.
        to.read(|it| it.local::<Encoder>()?.0.clone()).filter(|_| !to.header.is_current())
    }
}
