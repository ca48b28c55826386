//! Values that Erlang knows by a reference, and that are freed with the last copy of it.
//!
//! A reference that has been encoded and decoded no longer holds its value. As in OTP, it still finds
//! the value for as long as another copy does hold it.

use std::any::Any;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use dashmap::DashMap;
use trapline_runtime::internal::beam::core;
use trapline_term::heap::Raw;
use trapline_term::{Ref, TermRef};

use crate::vm::Context;

/// About what a resource takes besides its value.
const OVERHEAD: usize = 256;

#[derive(Default)]
struct Registry(DashMap<Ref, Weak<dyn Any + Send + Sync>>);

struct Resource<T> {
    value: T,
    id: Ref,
    registry: Arc<Registry>,
}

/// A resource that was found by its reference.
pub(crate) struct Found<'h, T>(Source<'h, T>);

enum Source<'h, T> {
    Reference(&'h T),
    Registry(Arc<Resource<T>>),
}

/// A new reference to `value`, which takes about `bytes`.
pub(crate) fn make<'h, T: Any + Send + Sync>(
    cx: &mut Context<'h>,
    value: T,
    bytes: usize,
) -> TermRef<'h> {
    let node = cx.process.node();
    let (id, registry) = (node.make_ref(), core(node).extension::<Registry>());
    let resource = Arc::new(Resource { value, id, registry });
    resource.registry.0.insert(id, Arc::downgrade(&resource) as _);
    cx.heap.resource(id, resource, OVERHEAD + bytes)
}

/// The value that `reference` stands for, if that is a `T`.
#[inline]
pub(crate) fn find<'h, T: Any + Send + Sync>(
    cx: &Context<'h>,
    reference: TermRef<'h>,
) -> Option<Found<'h, T>> {
    if let Some(held) = reference.as_resource() {
        return Some(Found(Source::Reference(&held.downcast_ref::<Resource<T>>()?.value)));
    }
    let registry = core(cx.process.node()).extension::<Registry>();
    let resource = registry.0.get(&reference.as_reference()?)?.upgrade()?;
    Some(Found(Source::Registry(resource.downcast().ok()?)))
}

impl<T> Deref for Found<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match &self.0 {
            Source::Reference(value) => value,
            Source::Registry(resource) => &resource.value,
        }
    }
}

impl<T> Drop for Resource<T> {
    fn drop(&mut self) {
        self.registry.0.remove(&self.id);
    }
}
