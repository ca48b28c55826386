//! Messages, and the linked lists that hold them.
//!
//! A message is one allocation: a header, with the value inline behind it. Appending a message,
//! splicing two lists and unlinking at the save pointer all take constant time.
//!
//! # Why this is sound
//!
//! 1. A cell is owned either by a [`Message`] or a [`Lent`], as a `Box` whose `next` is `None`, or by exactly one
//!    [`List`], as a pointer from `Box::leak` that is reachable from `head`.
//! 2. `List::last`, `Queue::save` and `Queue::mark` are each `None` or point into a cell that the
//!    same list owns. A cell leaves only through [`Queue::unlink`] or `List::drop`, and `unlink`
//!    moves all three off the cell that it removes.
//! 3. A reference to a cell borrows its list, so none outlives the cell or overlaps a change.
#![expect(unsafe_code)]

use std::any::TypeId;
use std::ptr::NonNull;

/// `repr(C)` puts the header first, so a pointer to a cell is also a pointer to its header.
#[repr(C)]
pub(crate) struct Cell<T: ?Sized = dyn Slot> {
    header: Header,
    /// An `Option` of the message's value, so that it can be moved out safely.
    slot: T,
}

/// `Any`, but for a test that is quicker than fetching a type's id.
pub(crate) trait Slot: Send {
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

/// What the mailbox knows about a message, whatever its form.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stamp {
    /// Counts up in order of arrival.
    pub(crate) number: u64,
    /// Bytes charged to the receiver.
    pub(crate) size: u32,
    /// The monitor or the timer that the message came from, or zero.
    pub(crate) monitor: u32,
}

/// A message that is in no list.
pub(crate) struct Message(Box<Cell>);

// SAFETY: the value is `Send`, and `next` is `None` (1).
unsafe impl Send for Message {}

impl Message {
    /// `extra` is the memory that `value` holds outside itself.
    #[inline]
    pub(crate) fn new<T: Send + 'static>(value: T, extra: usize) -> Self {
        let size = u32::try_from(size_of::<Cell<Option<T>>>() + extra).unwrap_or(u32::MAX);
        let stamp = Stamp { number: 0, size, monitor: 0 };
        Self(Box::new(Cell { header: Header { next: None, stamp }, slot: Some(value) }))
    }

    #[inline]
    pub(crate) fn stamp(&mut self) -> &mut Stamp {
        &mut self.0.header.stamp
    }

    /// The value, if it is a `T`.
    pub(crate) fn peek<T: 'static>(&self) -> Option<&T> {
        // SAFETY: the slot is cast only to the type that it has.
        self.0
            .holds::<T>()
            .then(|| unsafe { NonNull::from(&self.0.slot).cast::<Option<T>>().as_ref() })?
            .as_ref()
    }

    /// Moves the value out, if it is a `T`.
    #[inline]
    pub(crate) fn take<T: 'static>(&mut self) -> Option<T> {
        self.0.slot::<T>()?.take()
    }
}

/// A message of a known type that is out of its queue, and still counts as in it.
pub(crate) struct Lent<T>(Box<Cell<Option<T>>>);

// SAFETY: `next` is `None` (1), so there is only the value to send.
unsafe impl<T: Send> Send for Lent<T> {}
// SAFETY: likewise.
unsafe impl<T: Sync> Sync for Lent<T> {}

impl<T> Lent<T> {
    #[inline]
    pub(crate) fn number(&self) -> u64 {
        self.0.header.stamp.number
    }

    #[inline]
    pub(crate) fn value(&mut self) -> &mut T {
        self.0.slot.as_mut().expect("a message in a queue has its value")
    }
}

impl Cell {
    #[inline]
    pub(crate) fn stamp(&self) -> Stamp {
        self.header.stamp
    }

    /// The value, if it is a `T`.
    #[inline]
    pub(crate) fn slot<T: 'static>(&mut self) -> Option<&mut Option<T>> {
        // SAFETY: the slot is cast only to the type that it has.
        self.holds::<T>().then(|| unsafe { NonNull::from(&mut self.slot).cast().as_mut() })
    }

    #[inline]
    fn holds<T: 'static>(&self) -> bool {
        self.slot.holds(const { &TypeId::of::<T>() })
    }
}

/// A place in a list: behind a cell, or at the front.
type Place = Option<NonNull<Header>>;

/// Messages in order of arrival.
#[derive(Default)]
pub(crate) struct List {
    head: Option<NonNull<Cell>>,
    last: Place,
    len: usize,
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
        // SAFETY: `last` is a place in this list (2).
        unsafe { self.insert(self.last, message) }
    }

    /// The link that follows `place`.
    ///
    /// # Safety
    /// `place` must be in this list.
    #[inline]
    unsafe fn link(&mut self, place: Place) -> &mut Option<NonNull<Cell>> {
        match place {
            // SAFETY: the list owns the cell, and is borrowed for as long as the result (3).
            Some(header) => unsafe { &mut (*header.as_ptr()).next },
            None => &mut self.head,
        }
    }

    /// # Safety
    /// `place` must be in this list.
    #[inline]
    unsafe fn insert(&mut self, place: Place, Message(mut cell): Message) {
        self.len += 1;
        self.bytes += cell.header.stamp.size as usize;
        let at_end = place == self.last;
        // SAFETY: the caller's promise.
        let link = unsafe { self.link(place) };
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
pub(crate) struct Queue {
    list: List,
    /// Behind the last message that a receive has tried.
    save: Place,
    /// Where the queue ended at the last [`Queue::mark_end`].
    mark: Place,
}

// SAFETY: both places point into `list` (2), which is `Send`.
unsafe impl Send for Queue {}

impl Queue {
    pub(crate) fn list(&self) -> &List {
        &self.list
    }

    /// Moves all of `arrivals` to the end.
    #[inline]
    pub(crate) fn splice(&mut self, arrivals: &mut List) {
        let Some(first) = arrivals.head.take() else { return };
        // SAFETY: `last` is a place in this list (2).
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
        // SAFETY: both places point into cells that the list owns (2).
        let number_at = |header: &NonNull<Header>| unsafe { header.as_ref() }.stamp.number;
        let known = [self.save, self.mark].into_iter().flatten();
        self.save = known.filter(|header| number_at(header) < number).max_by_key(number_at);
        while self.current().is_some_and(|cell| cell.stamp().number < number) {
            self.advance();
        }
    }

    #[inline]
    fn link(&mut self) -> &mut Option<NonNull<Cell>> {
        // SAFETY: `save` is a place in this list (2).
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
        while let Some(pointer) = next.filter(|_| count < most) {
            // Asking a cell for its type costs more than all the rest, and one vtable is one type.
            let is_like = |last: NonNull<Cell>| {
                std::ptr::eq(last.as_ptr().with_addr(pointer.addr().get()), pointer.as_ptr())
            };
            // SAFETY: the list owns the cell (1), and is borrowed (3). It is cast only to the type
            // that it has.
            let cell = unsafe {
                if !last.is_some_and(is_like) && !pointer.as_ref().holds::<T>() {
                    break;
                }
                pointer.cast::<Cell<Option<T>>>().as_ref()
            };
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
    #[inline]
    pub(crate) fn unlink(&mut self) -> Option<Message> {
        let pointer = (*self.link())?;
        // SAFETY: the list owns the cell (1), and every pointer to it is replaced below.
        let mut cell = unsafe { Box::from_raw(pointer.as_ptr()) };
        *self.link() = cell.header.next.take();
        for place in [&mut self.list.last, &mut self.mark] {
            if *place == Some(pointer.cast()) {
                *place = self.save;
            }
        }
        self.list.len -= 1;
        self.list.bytes -= cell.header.stamp.size as usize;
        Some(Message(cell))
    }

    /// Takes out the message at the save pointer if it is a `T`, to be [restored](Queue::restore) or
    /// [consumed](Queue::consume).
    #[inline]
    pub(crate) fn lend<T: 'static>(&mut self) -> Option<Lent<T>> {
        self.current().filter(|cell| cell.holds::<T>())?;
        let Message(cell) = self.unlink()?;
        self.keep_counting(cell.header.stamp.size);
        // SAFETY: the cell is cast only to the type that it was made with.
        Some(Lent(unsafe { Box::from_raw(Box::into_raw(cell).cast()) }))
    }

    /// Puts a message back in its place, and the save pointer before it.
    #[inline]
    pub(crate) fn restore<T: Send + 'static>(&mut self, Lent(cell): Lent<T>) {
        self.stop_counting(cell.header.stamp.size);
        self.seek(cell.header.stamp.number);
        self.insert(Message(cell));
    }

    #[inline]
    pub(crate) fn consume<T>(&mut self, Lent(cell): Lent<T>) -> Option<T> {
        self.stop_counting(cell.header.stamp.size);
        cell.slot
    }

    /// Counts a message of `size` bytes that its receiver keeps elsewhere.
    #[inline]
    pub(crate) fn keep_counting(&mut self, size: u32) {
        self.list.len += 1;
        self.list.bytes += size as usize;
    }

    /// Undoes [`Queue::keep_counting`], unless the queue has been emptied since.
    #[inline]
    pub(crate) fn stop_counting(&mut self, size: u32) {
        self.list.len = self.list.len.saturating_sub(1);
        self.list.bytes = self.list.bytes.saturating_sub(size as usize);
    }

    /// Puts a message at the save pointer.
    pub(crate) fn insert(&mut self, message: Message) {
        // SAFETY: `save` is a place in this list (2).
        unsafe { self.list.insert(self.save, message) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(number: u64) -> Message {
        let mut message = Message::new(number.to_string(), 0);
        message.stamp().number = number;
        message
    }

    /// Every sequence of six operations, against a `Vec`.
    #[test]
    fn a_queue_behaves_like_a_vector() {
        const OPERATIONS: u32 = 6;
        for mut script in 0..OPERATIONS.pow(6) {
            let (mut queue, mut model, mut at, mut next) = (Queue::default(), vec![], 0, 0);
            for _ in 0..6 {
                match script % OPERATIONS {
                    0 => {
                        let mut arrivals = List::default();
                        (next..next + 2).for_each(|number| arrivals.push(numbered(number)));
                        queue.splice(&mut arrivals);
                        model.extend(next..next + 2);
                        next += 2;
                    }
                    1 => {
                        queue.advance();
                        at = model.len().min(at + 1);
                    }
                    2 => {
                        let expected = (at < model.len()).then(|| model.remove(at).to_string());
                        assert_eq!(queue.unlink().and_then(|mut m| m.take::<String>()), expected);
                    }
                    3 => queue.unlink().into_iter().for_each(|message| queue.insert(message)),
                    4 => assert_eq!(queue.mark_end(), model.last().map_or(0, |last| last + 1)),
                    _ => {
                        queue.seek(next / 2);
                        at = model.partition_point(|&number| number < next / 2);
                    }
                }
                script /= OPERATIONS;
                assert_eq!(queue.current().map(|cell| cell.stamp().number), model.get(at).copied());
                assert_eq!(queue.list().len(), model.len());
            }
        }
    }

    #[test]
    fn advancing_stops_at_a_wanted_message_another_type_or_the_limit() {
        let (mut queue, mut arrivals) = (Queue::default(), List::default());
        (0..5).for_each(|number| arrivals.push(numbered(number)));
        arrivals.push(Message::new(5_u8, 0));
        queue.splice(&mut arrivals);
        assert_eq!(queue.advance_while(9, |text: &String| text != "0"), (0, None));
        assert_eq!(queue.advance_while(9, |text: &String| text != "2"), (2, Some(1)));
        assert_eq!(queue.advance_while(1, |_: &String| true), (1, Some(2)));
        assert_eq!(queue.advance_while(9, |_: &String| true), (2, Some(4)));
        assert_eq!(queue.unlink().and_then(|mut message| message.take()), Some(5_u8));
    }

    #[test]
    fn a_lent_message_counts_and_returns_to_its_place_whatever_has_happened_meanwhile() {
        let (mut queue, mut arrivals) = (Queue::default(), List::default());
        (0..4).for_each(|number| arrivals.push(numbered(number)));
        queue.splice(&mut arrivals);
        queue.seek(2);
        assert!(queue.lend::<u8>().is_none());
        let lent = queue.lend::<String>().unwrap();
        assert_eq!(queue.list().len(), 4);
        queue.seek(1);
        queue.unlink();
        queue.seek(4);
        queue.restore(lent);
        queue.seek(0);
        let left = Vec::from_iter(std::iter::from_fn(|| queue.unlink()?.take::<String>()));
        assert_eq!(left, ["0", "2", "3"]);
        assert_eq!((queue.list().len(), queue.list().bytes()), (0, 0));
    }

    #[test]
    fn a_message_has_a_four_word_header() {
        assert_eq!(size_of::<Header>(), 32);
    }
}
