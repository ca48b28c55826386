//! Messages, and the linked lists that hold them.
//!
//! A message is one allocation: a header, with the value inline behind it. Appending a message,
//! splicing two lists and unlinking at the save pointer all take constant time.
//!
//! # Why this is sound
//!
//! 1. A cell is owned either by a [`Message`], as a `Box` whose `next` is `None`, or by exactly one
//!    [`List`], as a pointer from `Box::leak` that is reachable from `head`.
//! 2. `List::last`, `Queue::save` and `Queue::mark` are each `None` or point into a cell that the
//!    same list owns. A cell leaves only through `Queue::detach` or `List::drop`, and `detach`
//!    moves all three off the cell that it removes.
//! 3. A reference to a cell borrows its list, so none outlives the cell or overlaps a change.
#![expect(unsafe_code)]

use std::any::{Any, TypeId};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use trapline_term::Term;

/// A message, in a list or out of one.
// `repr(C)` puts the header first, so a pointer to a cell is also a pointer to its header.
#[repr(C)]
pub struct Cell<T: ?Sized = dyn Slot> {
    header: Header,
    /// An `Option` of the message's value, so that it can be moved out safely.
    slot: T,
}

/// `Any`, but for a test that is quicker than fetching a type's id.
pub trait Slot: Send {
    fn holds(&self, id: &TypeId) -> bool;
}

impl<T: Send + 'static> Slot for Option<T> {
    fn holds(&self, id: &TypeId) -> bool {
        *id == TypeId::of::<T>()
    }
}

struct Header {
    next: Option<NonNull<Cell>>,
    stamp: Stamp,
}

const _: () = assert!(size_of::<Header>() <= 32);

/// What the mailbox knows about a message, whatever its form.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stamp {
    /// Counts up in order of arrival.
    pub number: u64,
    /// Bytes charged to the receiver.
    pub size: u32,
    /// The monitor or the timer that the message came from, or zero.
    pub tag: u32,
}

/// A message that is in no list.
pub struct Message(Box<Cell>);

// SAFETY: the value is `Send`, and `next` is `None` (1).
unsafe impl Send for Message {}

/// A message that is made when the receiver reaches it.
struct Lazy(Box<dyn FnOnce() -> Message + Send>);

impl Message {
    /// `extra` is the memory that `value` holds outside itself.
    #[inline]
    pub(crate) fn new<T: Send + 'static>(value: T, extra: usize) -> Self {
        let size = u32::try_from(size_of::<Cell<Option<T>>>() + extra).unwrap_or(u32::MAX);
        let stamp = Stamp { size, ..Stamp::default() };
        // Allocated first, or the cell would be built on the stack and then copied.
        let (room, header) = (Box::new_uninit(), Header { next: None, stamp });
        let cell: Box<Cell<Option<T>>> = Box::write(room, Cell { header, slot: Some(value) });
        Self(cell)
    }

    /// A value as it is. A term counts with its memory.
    #[inline(always)]
    pub fn moved<T: Send + 'static>(value: T) -> Self {
        let extra = (&value as &dyn Any).downcast_ref().map_or(0, Term::memory);
        Self::new(value, extra)
    }

    /// A message that `make` makes when the receiver reaches it. So a user's function runs on the
    /// receiver's reductions, and a panic in it is the receiver's own.
    pub fn lazy<T: Send + 'static>(make: impl FnOnce() -> T + Send + 'static) -> Self {
        let size = size_of_val(&make);
        Self::new(Lazy(Box::new(|| Self::moved(make()))), size)
    }

    /// The stamp, which only a message outside a list may change.
    #[inline]
    pub fn stamp_mut(&mut self) -> &mut Stamp {
        &mut self.0.header.stamp
    }
}

impl Deref for Message {
    type Target = Cell;

    #[inline]
    fn deref(&self) -> &Cell {
        &self.0
    }
}

impl DerefMut for Message {
    #[inline]
    fn deref_mut(&mut self) -> &mut Cell {
        &mut self.0
    }
}

impl Cell {
    #[inline]
    pub fn stamp(&self) -> Stamp {
        self.header.stamp
    }

    pub fn get<T: 'static>(&self) -> Option<&T> {
        // SAFETY: the slot is cast only to the type that it has.
        let cast = || unsafe { NonNull::from(&self.slot).cast::<Option<T>>().as_ref() };
        self.holds::<T>().then(cast)?.as_ref()
    }

    #[inline]
    fn slot<T: 'static>(&mut self) -> Option<&mut Option<T>> {
        // SAFETY: the slot is cast only to the type that it has.
        self.holds::<T>().then(|| unsafe { NonNull::from(&mut self.slot).cast().as_mut() })
    }

    pub fn take<T: 'static>(&mut self) -> Option<T> {
        self.slot::<T>()?.take()
    }

    /// Makes the message that this stands for, if it is [lazy](Message::lazy).
    pub fn force(&mut self) -> Option<Message> {
        self.take().map(|Lazy(make)| make())
    }

    fn holds<T: 'static>(&self) -> bool {
        self.slot.holds(const { &TypeId::of::<T>() })
    }
}

/// A message that a receive is matching. It is out of its queue, and still counts as in it.
#[must_use = "the message is lost unless it is taken or put back"]
pub struct Peeked<T>(Box<Cell<Option<T>>>);

// SAFETY: it is a `Message` whose type is known, so `next` is `None` (1).
unsafe impl<T: Send> Send for Peeked<T> {}
// SAFETY: likewise.
unsafe impl<T: Sync> Sync for Peeked<T> {}

impl<T: Send + 'static> Peeked<T> {
    pub fn value(&mut self) -> &mut T {
        self.0.slot.as_mut().expect("a filter leaves the slot full")
    }

    pub fn stamp(&self) -> Stamp {
        self.0.header.stamp
    }

    /// The message counts until its mailbox is told to stop counting it.
    #[inline(always)]
    pub fn into_value(self) -> T {
        self.0.slot.expect("a filter leaves the slot full")
    }

    pub(super) fn into_message(self) -> Message {
        Message(self.0)
    }
}

/// A position in a list: behind a cell, or at the front.
type Position = Option<NonNull<Header>>;

/// Messages in order of arrival.
// With the two counts side by side, one wide load would read both, and stall on two recent stores.
#[repr(C)]
#[derive(Default)]
pub(crate) struct List {
    head: Option<NonNull<Cell>>,
    len: usize,
    last: Position,
    bytes: usize,
}

// SAFETY: a list owns its cells (1), whose values are `Send`.
unsafe impl Send for List {}

impl List {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(crate) fn push(&mut self, message: Message) {
        // SAFETY: `last` is a position in this list (2).
        unsafe { self.insert(self.last, message) }
    }

    /// The link that follows `position`.
    ///
    /// # Safety
    /// `position` must be in this list.
    #[inline]
    unsafe fn link(&mut self, position: Position) -> &mut Option<NonNull<Cell>> {
        match position {
            // SAFETY: the list owns the cell, and is borrowed for as long as the result (3).
            Some(header) => unsafe { &mut (*header.as_ptr()).next },
            None => &mut self.head,
        }
    }

    /// # Safety
    /// `position` must be in this list.
    #[inline]
    unsafe fn insert(&mut self, position: Position, Message(mut cell): Message) {
        self.len += 1;
        self.bytes += cell.header.stamp.size as usize;
        let at_end = position == self.last;
        // SAFETY: the caller's promise.
        let link = unsafe { self.link(position) };
        cell.header.next = if at_end { None } else { *link };
        let cell = NonNull::from(Box::leak(cell));
        *link = Some(cell);
        if at_end {
            self.last = Some(cell.cast());
        }
    }
}

impl Drop for List {
    fn drop(&mut self) {
        while let Some(cell) = self.head {
            // SAFETY: the list owns the cell (1), and lets go of it on the next line.
            let cell = unsafe { Box::from_raw(cell.as_ptr()) };
            self.head = cell.header.next;
            // A value whose `Drop` panics must not leak the messages behind it.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(cell)));
        }
    }
}

/// A process's private queue: a list with a save pointer.
#[derive(Default)]
pub struct Queue {
    list: List,
    /// Behind the last message that a receive has tried.
    save: Position,
    /// Where the queue ended at the last [`Queue::mark_end`].
    mark: Position,
}

// SAFETY: both positions point into `list` (2), which is `Send`.
unsafe impl Send for Queue {}

impl Queue {
    pub(crate) fn list(&self) -> &List {
        &self.list
    }

    /// Moves all of `arrivals` to the end.
    #[inline]
    pub(crate) fn splice(&mut self, arrivals: &mut List) {
        let Some(first) = arrivals.head.take() else { return };
        // SAFETY: `last` is a position in this list (2).
        *unsafe { self.list.link(self.list.last) } = Some(first);
        self.list.last = arrivals.last.take();
        self.list.len += std::mem::take(&mut arrivals.len);
        self.list.bytes += std::mem::take(&mut arrivals.bytes);
    }

    /// Remembers the end, and returns the number to [seek](Queue::seek) for what comes after it.
    pub(crate) fn mark_end(&mut self) -> u64 {
        self.mark = self.list.last;
        // SAFETY: the list owns its last cell (2).
        self.mark.map_or(0, |header| unsafe { header.as_ref() }.stamp.number + 1)
    }

    /// Puts the save pointer before the first message numbered `number` or more. That takes
    /// constant time for the front, for the mark, and for where the pointer already is.
    #[inline]
    pub(crate) fn seek(&mut self, number: u64) {
        if number == 0 {
            self.save = None;
            return;
        }
        // SAFETY: both positions point into cells that the list owns (2).
        let number_at = |header: &NonNull<Header>| unsafe { header.as_ref() }.stamp.number;
        let known = [self.save, self.mark].into_iter().flatten();
        self.save = known.filter(|header| number_at(header) < number).max_by_key(number_at);
        while self.current().is_some_and(|cell| cell.stamp().number < number) {
            self.advance();
        }
    }

    #[inline]
    fn link(&mut self) -> &mut Option<NonNull<Cell>> {
        // SAFETY: `save` is a position in this list (2).
        unsafe { self.list.link(self.save) }
    }

    /// The message at the save pointer.
    #[inline]
    pub(crate) fn current(&mut self) -> Option<&mut Cell> {
        // SAFETY: the list owns the cell (1), and is borrowed for as long as the result (3).
        self.link().map(|mut cell| unsafe { cell.as_mut() })
    }

    /// Leaves the message at the save pointer where it is, and moves past it.
    #[inline]
    pub(crate) fn advance(&mut self) {
        if let Some(cell) = *self.link() {
            self.save = Some(cell.cast());
        }
    }

    /// Moves past up to `most` messages, for as long as they are `T`s that are `unwanted`. Returns how
    /// many it passed, and the number of the last.
    #[inline]
    pub(crate) fn advance_while<T: 'static>(
        &mut self,
        most: usize,
        mut unwanted: impl FnMut(&T) -> bool,
    ) -> (usize, Option<u64>) {
        let (mut next, mut last, mut count) = (*self.link(), None::<NonNull<Cell>>, 0);
        // SAFETY: the list owns its cells (1), and is borrowed (3).
        let is_t = |pointer: NonNull<Cell>| unsafe { pointer.as_ref() }.holds::<T>();
        let Some(mut known) = next.filter(|first| is_t(*first)) else { return (0, None) };
        while let Some(pointer) = next.filter(|_| count < most) {
            // Asking a cell for its type costs more than all the rest, and one vtable is one type.
            if !std::ptr::eq(known.as_ptr().with_addr(pointer.addr().get()), pointer.as_ptr()) {
                std::hint::cold_path();
                if !is_t(pointer) {
                    break;
                }
                known = pointer;
            }
            // SAFETY: the list owns the cell (1), and is borrowed (3). It holds a `T`.
            let cell = unsafe { pointer.cast::<Cell<Option<T>>>().as_ref() };
            if !cell.slot.as_ref().is_some_and(&mut unwanted) {
                break;
            }
            (next, last, count) = (cell.header.next, Some(pointer), count + 1);
        }
        self.save = last.map(NonNull::cast).or(self.save);
        // SAFETY: the list still owns that cell.
        (count, last.map(|cell| unsafe { cell.as_ref() }.stamp().number))
    }

    /// Removes the message at the save pointer.
    pub(crate) fn unlink(&mut self) -> Option<Message> {
        self.detach().inspect(|message| self.stop_counting(message.stamp().size))
    }

    /// The same, but the message counts as in the queue until [`Queue::stop_counting`].
    #[inline]
    fn detach(&mut self) -> Option<Message> {
        let pointer = (*self.link())?;
        // SAFETY: the list owns the cell (1), and every pointer to it is replaced below.
        let mut cell = unsafe { Box::from_raw(pointer.as_ptr()) };
        *self.link() = cell.header.next.take();
        for position in [&mut self.list.last, &mut self.mark] {
            if *position == Some(pointer.cast()) {
                *position = self.save;
            }
        }
        Some(Message(cell))
    }

    /// Detaches the message at the save pointer if it is accepted. Gives `None` unless it is a `T`.
    #[inline(always)]
    pub(super) fn peek<T: 'static>(
        &mut self,
        accepts: impl FnOnce(&mut Option<T>) -> bool,
    ) -> Option<Option<Peeked<T>>> {
        let message = if accepts(self.current()?.slot()?) { self.detach() } else { None };
        // SAFETY: the cell is cast only to the type that it has.
        Some(message.map(|it| Peeked(unsafe { Box::from_raw(Box::into_raw(it.0).cast()) })))
    }

    /// The queue may have been emptied since the message was detached.
    #[inline]
    pub(crate) fn stop_counting(&mut self, size: u32) {
        self.list.len = self.list.len.saturating_sub(1);
        self.list.bytes = self.list.bytes.saturating_sub(size as usize);
    }

    /// Puts a message at the save pointer.
    pub(crate) fn insert(&mut self, message: Message) {
        // SAFETY: `save` is a position in this list (2).
        unsafe { self.list.insert(self.save, message) }
    }

    /// Puts `list` at the save pointer, and the pointer behind it.
    pub(crate) fn insert_all(&mut self, list: List) {
        let mut rest = Self { list, save: None, mark: None };
        while let Some(message) = rest.unlink() {
            self.insert(message);
            self.advance();
        }
    }
}
