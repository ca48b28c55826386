//! Values that live for as long as a reference to them does, such as arrays of atomics.
//!
//! Such a reference names a buffer, as a large binary does, so heaps and copies keep the value alive
//! in the same way. To all other code it is an ordinary reference, and it is encoded as one.

use std::any::Any;
use std::cell::RefCell;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// What a reference can hold.
pub type ResourceValue = Arc<dyn Any + Send + Sync>;

#[derive(Debug)]
pub(super) struct Resource {
    /// Empty only while this is dropped.
    value: AssertUnwindSafe<Option<ResourceValue>>,
    /// What it weighs in the timing of collections.
    pub(super) bytes: usize,
}

impl Resource {
    pub(super) fn new(value: ResourceValue, bytes: usize) -> Self {
        Self { value: AssertUnwindSafe(Some(value)), bytes }
    }

    pub(super) fn value(&self) -> Option<&ResourceValue> {
        self.value.as_ref()
    }
}

/// A value may hold a term with the next resource, and so on to any depth. The outermost drop takes
/// them in turn, so that the stack doesn't grow.
impl Drop for Resource {
    fn drop(&mut self) {
        thread_local! {
            static WAITING: RefCell<Option<Vec<ResourceValue>>> = const { RefCell::new(None) };
        }
        let is_outermost = WAITING.try_with(|waiting| {
            let waiting = &mut *waiting.borrow_mut();
            let is_outermost = waiting.is_none();
            waiting.get_or_insert_default().extend(self.value.take());
            is_outermost
        });
        if is_outermost == Ok(true) {
            while let Some(value) = WAITING.with_borrow_mut(|waiting| waiting.as_mut()?.pop()) {
                drop(value);
            }
            WAITING.set(None);
        }
    }
}
