//! Making terms on a process's heap.
//!
//! An `Alloc<'h>` holds the heap's only borrow, so the heap can't be collected during `'h`, and
//! what is made in it is valid for that long.
#![expect(unsafe_code)]

use std::sync::Arc;
use std::{ptr, slice};

use bytes::Bytes;

use super::buffer::Buffer;
use super::copy::{Measure, copy_to};
use super::resource::Resource;
use super::word::{Kind, Word};
use super::{
    Bits, Heap, Literal, MAX_INLINE_BYTES, Raw, ResourceValue, Term, TermBuilder, TermRef,
    local_pid,
};
use crate::{Atom, Pid, Ref};

/// The right to make terms on a [`Heap`]. Their parts are shared, not copied.
///
/// A built-in can't give the heap a part that somebody else will free. It copies or adopts that first.
///
/// ```
/// use trapline_term::{Term, TermRef, heap::Alloc};
///
/// fn wrap<'h>(heap: &mut Alloc<'h>, other: &Term) -> TermRef<'h> {
///     let part = heap.copy(other.as_ref()).0;
///     heap.tuple(&[part])
/// }
/// ```
///
/// ```compile_fail,E0621
/// use trapline_term::{Term, TermRef, heap::Alloc};
///
/// fn wrap<'h>(heap: &mut Alloc<'h>, other: &Term) -> TermRef<'h> {
///     heap.tuple(&[other.as_ref()])
/// }
/// ```
///
/// A `Term` that outlives `'h` does compile. [`Heap::collect`] panics at it, and leaves it untouched.
#[derive(Debug)]
pub struct Alloc<'h>(&'h mut Heap);

impl Heap {
    /// The words that a float takes.
    pub const FLOAT_WORDS: usize = 2;
    /// The words that a fun takes, besides those that it captures.
    pub const FUN_WORDS: usize = 2;

    /// Lends the heap out to make terms in.
    #[inline(always)]
    pub fn alloc(&mut self) -> Alloc<'_> {
        Alloc(self)
    }
}

impl<'h> Alloc<'h> {
    /// See [`Heap::has_room`].
    #[inline(always)]
    pub fn has_room(&self, words: usize) -> bool {
        self.0.has_room(words)
    }

    /// See [`Heap::reserve`].
    #[inline]
    pub fn reserve(&mut self, words: usize) {
        self.0.reserve(words);
    }

    /// The heap itself, for foreign code to allocate in, or to take to another thread. Its terms stay
    /// where they are when it is moved.
    ///
    /// # Safety
    /// It must not be collected, nor dropped while any of its terms is in use.
    pub unsafe fn as_heap(&mut self) -> &mut Heap {
        self.0
    }

    /// `[Head | Tail]`.
    #[inline]
    pub fn cons(&mut self, head: TermRef<'h>, tail: TermRef<'h>) -> TermRef<'h> {
        self.0.reserve(2);
        // SAFETY: the room has just been made.
        unsafe { self.cons_unchecked(head, tail) }
    }

    /// [`Alloc::cons`] in room that is known to be there.
    ///
    /// # Safety
    /// Two words must have been reserved.
    #[inline(always)]
    pub unsafe fn cons_unchecked(&mut self, head: TermRef<'h>, tail: TermRef<'h>) -> TermRef<'h> {
        // SAFETY: the caller vouches for the room, which is filled with two valid terms.
        unsafe {
            let cell = self.0.take_unchecked(2);
            cell.cast::<[TermRef<'h>; 2]>().write([head, tail]);
            TermRef::from_word(Word::cell(cell.expose_provenance()))
        }
    }

    /// `[Items... | Tail]`.
    pub fn list(
        &mut self,
        items: impl IntoIterator<Item = TermRef<'h>, IntoIter: DoubleEndedIterator>,
        tail: TermRef<'h>,
    ) -> TermRef<'h> {
        items.into_iter().rfold(tail, |tail, head| self.cons(head, tail))
    }

    /// A tuple.
    #[inline]
    pub fn tuple(&mut self, elements: &[TermRef<'h>]) -> TermRef<'h> {
        self.object(Kind::Tuple, &[elements])
    }

    /// A tuple of several runs of elements.
    #[inline]
    pub fn tuple_of(&mut self, runs: &[&[TermRef<'h>]]) -> TermRef<'h> {
        self.object(Kind::Tuple, runs)
    }

    /// A tuple of `len` elements, in room that is known to be there.
    ///
    /// # Safety
    /// `1 + len` words must have been reserved.
    #[inline(always)]
    pub unsafe fn tuple_unchecked(
        &mut self,
        len: usize,
        element: impl FnMut(usize) -> TermRef<'h>,
    ) -> TermRef<'h> {
        // SAFETY: the caller vouches for the room.
        unsafe { self.fill(Kind::Tuple, len, element) }
    }

    /// A fun like `template` that captures `len` values.
    ///
    /// # Panics
    /// If `template` is not a fun.
    #[inline]
    pub fn fun(
        &mut self,
        template: TermRef<'h>,
        len: usize,
        mut captured: impl FnMut(usize) -> TermRef<'h>,
    ) -> TermRef<'h> {
        let head = template.object_of(Kind::Fun).expect("a template is a fun").terms()[0];
        self.0.reserve(2 + len);
        // SAFETY: the room has just been made, and a fun is a head and then terms.
        unsafe { self.fill(Kind::Fun, 1 + len, |at| at.checked_sub(1).map_or(head, &mut captured)) }
    }

    /// The state of a match that has come to the bit `position` of `binary`. It looks like that
    /// binary to all but [`Raw::as_match_context`].
    #[inline]
    pub fn match_context(&mut self, binary: TermRef<'h>, position: u32) -> TermRef<'h> {
        self.object(Kind::MatchContext, &[&[binary, position.into()]])
    }

    /// A native record, with its fields in the order of their definition.
    pub fn record(
        &mut self,
        [module, name]: [Atom; 2],
        is_exported: bool,
        fields: &[(Atom, TermRef<'h>)],
    ) -> TermRef<'h> {
        let names = [module, name, is_exported.into()].into_iter();
        let names = names.chain(fields.iter().map(|field| field.0)).map(TermRef::from);
        let parts = Vec::from_iter(names.chain(fields.iter().map(|field| field.1)));
        self.object(Kind::Record, &[&parts])
    }

    /// An integer.
    #[inline]
    pub fn int(&mut self, value: i64) -> TermRef<'h> {
        TermRef::from_small(value).unwrap_or_else(|| {
            let kind = if value < 0 { Kind::Negative } else { Kind::Positive };
            self.raw(kind, [Word(value.unsigned_abs())])
        })
    }

    /// A float, or `None` for NaN and the infinities.
    #[inline]
    pub fn float(&mut self, value: f64) -> Option<TermRef<'h>> {
        value.is_finite().then(|| self.raw(Kind::Float, [Word(value.to_bits())]))
    }

    /// A pid.
    #[inline]
    pub fn pid(&mut self, pid: Pid) -> TermRef<'h> {
        match local_pid::pack(pid) {
            // SAFETY: an immediate is valid for any lifetime.
            Some(word) => unsafe { TermRef::from_word(word) },
            None => self.raw(Kind::Pid, Word::of_id(pid.node, pid.creation(), pid.id())),
        }
    }

    /// A reference.
    pub fn reference(&mut self, reference: Ref) -> TermRef<'h> {
        self.raw(Kind::Ref, Word::of_reference(reference))
    }

    /// A reference that keeps `value`, which takes about `bytes`, alive. So does each copy of it.
    pub fn resource(&mut self, reference: Ref, value: ResourceValue, bytes: usize) -> TermRef<'h> {
        let buffer = Arc::new(Buffer::Resource(Resource::new(value, bytes)));
        let ([a, b, c, d], address) = (Word::of_reference(reference), Word::of_buffer(&buffer));
        self.0.keep(buffer, bytes);
        self.raw(Kind::Ref, [a, b, c, d, address])
    }

    /// A binary of `bytes` as they lie, which keeps their `owner` alive.
    ///
    /// # Safety
    /// The bytes must stay in place and unchanged for as long as `owner` lives.
    pub unsafe fn resource_binary(&mut self, owner: ResourceValue, bytes: &[u8]) -> TermRef<'h> {
        let buffer = Arc::new(Buffer::Resource(Resource::new(owner, bytes.len())));
        let word = Word::of_buffer(&buffer);
        self.0.keep(buffer, bytes.len());
        self.shared(8 * bytes.len() as u64, bytes.as_ptr().expose_provenance(), word)
    }

    /// A binary with a copy of the bytes.
    pub fn bytes(&mut self, bytes: &[u8]) -> TermRef<'h> {
        self.bits(bytes, 8 * bytes.len() as u64)
    }

    /// A bitstring with a copy of the first `len` bits of `bytes`.
    ///
    /// # Panics
    /// If there are not as many.
    pub fn bits(&mut self, bytes: &[u8], len: u64) -> TermRef<'h> {
        let bytes = &bytes[..len.div_ceil(8) as usize];
        match bytes.len() <= MAX_INLINE_BYTES {
            true => self.inline(bytes, &[], len),
            false => self.owned_bits(bytes.to_vec(), len),
        }
    }

    /// The same without a copy, if there are many.
    pub fn owned_bits(&mut self, mut bytes: Vec<u8>, len: u64) -> TermRef<'h> {
        assert_eq!(bytes.len() as u64, len.div_ceil(8));
        if bytes.len() <= MAX_INLINE_BYTES {
            return self.inline(&bytes, &[], len);
        }
        clear_padding(&mut bytes, len);
        self.buffered(Buffer::fixed(bytes.into()), len)
    }

    /// A binary, which shares the bytes if there are many.
    pub fn binary(&mut self, bytes: Bytes) -> TermRef<'h> {
        match bytes.len() {
            ..=MAX_INLINE_BYTES => self.bytes(&bytes),
            len => self.buffered(Buffer::fixed(bytes), 8 * len as u64),
        }
    }

    /// The `len` bits of `binary` from its byte `start`. Many whole bytes, or a long end, are shared.
    ///
    /// # Panics
    /// If `binary` is no bitstring, or is too short.
    pub fn slice(&mut self, binary: TermRef<'h>, start: usize, len: u64) -> TermRef<'h> {
        let object = binary.object().expect("a bitstring is boxed");
        let whole = object.bits().expect("this is a bitstring");
        let bytes = &whole.bytes[start..][..len.div_ceil(8) as usize];
        let has_clean_end = len.is_multiple_of(8) || 8 * start as u64 + len == whole.len;
        match object.buffer_word() {
            _ if len == whole.len => binary,
            Some(buffer) if has_clean_end && bytes.len() > MAX_INLINE_BYTES => {
                // What keeps the buffer alive for `binary` does so until the next collection.
                self.shared(len, bytes.as_ptr().expose_provenance(), buffer)
            }
            _ => self.bits(bytes, len),
        }
    }

    /// The whole bytes of `binary` and then `tail`, which makes `len` bits in all. A loop that
    /// appends to its last result takes linear time. `tail`'s padding must be zero.
    ///
    /// # Safety
    /// If `is_last_use`, nothing may look at `binary` again. It lets a partial byte be completed
    /// in place.
    ///
    /// # Panics
    /// If `binary` is no bitstring, or `len` is not what they come to.
    pub unsafe fn append(
        &mut self,
        binary: TermRef<'h>,
        tail: &[u8],
        len: u64,
        is_last_use: bool,
    ) -> TermRef<'h> {
        let object = binary.object().expect("a bitstring is boxed");
        let Bits { bytes, len: old_len } = object.bits().expect("this is a bitstring");
        let whole = (old_len / 8) as usize;
        assert!(old_len <= len && (whole + tail.len()) as u64 == len.div_ceil(8));
        let (seen, overlap) =
            ((bytes.as_ptr().expose_provenance(), bytes.len()), bytes.len() - whole);
        if let Some(((buffer, _), word)) = object.shared().zip(object.buffer_word())
            && (overlap == 0 || is_last_use)
            // SAFETY: `seen` is the binary's part of the buffer, and the caller has given up the overlap.
            && unsafe { buffer.extend(seen, overlap, tail) }
        {
            return self.shared(len, seen.0, word);
        }
        match whole + tail.len() <= MAX_INLINE_BYTES {
            true => self.inline(&bytes[..whole], tail, len),
            false => self.buffered(Buffer::growing(&bytes[..whole], tail), len),
        }
    }

    /// An empty binary for [`Alloc::append_in_place`].
    pub fn writable(&mut self) -> TermRef<'h> {
        self.buffered(Buffer::growing(&[], &[]), 0)
    }

    /// [`Alloc::append`], after which a `binary` from [`Alloc::writable`] is itself the result.
    ///
    /// # Safety
    /// `binary` must lie in this heap, and nothing that was borrowed from it may be used again.
    ///
    /// # Panics
    /// As [`Alloc::append`] does.
    pub unsafe fn append_in_place(
        &mut self,
        binary: TermRef<'h>,
        tail: &[u8],
        len: u64,
    ) -> TermRef<'h> {
        // SAFETY: whoever looks at `binary` again sees the longer one.
        let longer = unsafe { self.append(binary, tail, len, true) };
        let [Some(old), Some(new)] = [binary, longer].map(|it| it.object_of(Kind::SharedBits))
        else {
            return longer;
        };
        let address = binary.word().address();
        if let Some((buffer, bytes)) = new.kept().filter(|_| new.buffer_word() != old.buffer_word())
        {
            self.0.keep_if_old(address, &buffer, bytes);
        }
        let (words, object) = (new.words(), ptr::with_exposed_provenance_mut(address));
        // SAFETY: the two objects are distinct and of one size. The words point at no term, and the
        // generation that `binary` is in keeps their buffer.
        unsafe { ptr::copy_nonoverlapping(words.as_ptr(), object, words.len()) };
        binary
    }

    /// Brings a term onto the heap. It is copied only if it has a clone.
    #[inline]
    pub fn adopt(&mut self, term: Term) -> TermRef<'h> {
        let (root, fragment) = term.into_own_parts();
        if let Some(fragment) = fragment {
            self.0.take_over(fragment);
        }
        // SAFETY: the heap now keeps the root's memory until its next collection.
        unsafe { TermRef::from_word(root) }
    }

    /// A copy of a term that lies elsewhere, and its size in words.
    #[inline]
    pub fn copy(&mut self, term: TermRef<'_>) -> (TermRef<'h>, usize) {
        if term.word().is_immediate() {
            // SAFETY: an immediate is valid for any lifetime.
            return (unsafe { TermRef::from_word(term.word()) }, 0);
        }
        let words = Measure::whole(term);
        self.0.reserve(words);
        // SAFETY: the room has just been made, the copy fills it, and the heap keeps the buffers.
        unsafe {
            let room = self.0.take_unchecked(words);
            let root = copy_to(room, term, |buffer, bytes| self.0.keep(buffer, bytes));
            (TermRef::from_word(root), words)
        }
    }

    /// Brings a term builder's top term onto the heap.
    pub fn adopt_built(&mut self, builder: TermBuilder<'h>) -> TermRef<'h> {
        let (root, fragment) = builder.into_parts();
        if !root.is_immediate() && fragment.words() > 0 {
            self.0.take_over(fragment);
        }
        // SAFETY: the root is valid while `'h` and the fragment last, and the heap now keeps that.
        unsafe { TermRef::from_word(root) }
    }

    /// A literal, which the heap keeps alive for as long as it points into it. `on_new_pin` runs
    /// unless the heap did so already.
    pub fn pin(&mut self, term: &Literal, on_new_pin: impl FnOnce()) -> TermRef<'h> {
        let root = term.get().word();
        if !root.is_immediate() && self.0.pin(term) {
            on_new_pin();
        }
        // SAFETY: the heap now keeps the term alive at least until its next collection.
        unsafe { TermRef::from_word(root) }
    }

    /// `kind` must hold terms, in the layout that `runs` have.
    #[inline]
    pub(super) fn object(&mut self, kind: Kind, runs: &[&[TermRef<'h>]]) -> TermRef<'h> {
        let len = runs.iter().map(|run| run.len()).sum();
        let (mut next, object) = self.begin(kind, len);
        for run in runs {
            // SAFETY: the runs fill the `len` fresh words exactly.
            unsafe {
                ptr::copy_nonoverlapping(run.as_ptr().cast(), next, run.len());
                next = next.add(run.len());
            }
        }
        // SAFETY: the object is complete, and its parts are valid for `'h`.
        unsafe { TermRef::from_word(object) }
    }

    /// # Safety
    /// `1 + len` words must have been reserved, and `kind` must hold terms.
    #[inline(always)]
    unsafe fn fill(
        &mut self,
        kind: Kind,
        len: usize,
        mut part: impl FnMut(usize) -> TermRef<'h>,
    ) -> TermRef<'h> {
        // SAFETY: the caller vouches for the room, and it is filled with valid terms.
        unsafe {
            let header = self.0.take_unchecked(1 + len);
            header.write(Word::header(kind, len));
            (0..len).for_each(|at| header.add(1 + at).write(part(at).word()));
            TermRef::from_word(Word::boxed(header.expose_provenance()))
        }
    }

    /// Writes a header. Returns where its payload goes, and the word for it once that is there.
    #[inline(always)]
    fn begin(&mut self, kind: Kind, len: usize) -> (*mut Word, Word) {
        self.0.reserve(1 + len);
        // SAFETY: the room has just been made.
        unsafe {
            let header = self.0.take_unchecked(1 + len);
            header.write(Word::header(kind, len));
            (header.add(1), Word::boxed(header.expose_provenance()))
        }
    }

    #[inline(always)]
    fn raw<const N: usize>(&mut self, kind: Kind, payload: [Word; N]) -> TermRef<'h> {
        let (start, object) = self.begin(kind, N);
        // SAFETY: there are `N` fresh words, and each caller gives the payload of its kind.
        unsafe {
            start.cast::<[Word; N]>().write(payload);
            TermRef::from_word(object)
        }
    }

    fn inline(&mut self, head: &[u8], tail: &[u8], len: u64) -> TermRef<'h> {
        let size = head.len() + tail.len();
        let words = size.div_ceil(8);
        let (start, object) = self.begin(Kind::InlineBits, 1 + words);
        // SAFETY: these are `1 + words` fresh words. The last is cleared, and the bytes cover the
        // others, so all are written before they are read.
        unsafe {
            start.add(words).write(Word(0));
            start.write(Word(len));
            let data = start.add(1).cast::<u8>();
            ptr::copy_nonoverlapping(head.as_ptr(), data, head.len());
            ptr::copy_nonoverlapping(tail.as_ptr(), data.add(head.len()), tail.len());
            clear_padding(slice::from_raw_parts_mut(data, size), len);
            TermRef::from_word(object)
        }
    }

    fn buffered(&mut self, buffer: Buffer, len: u64) -> TermRef<'h> {
        let buffer = Arc::new(buffer);
        let (data, word) = (buffer.address(), Word::of_buffer(&buffer));
        self.0.keep(buffer, (len / 8) as usize);
        self.shared(len, data, word)
    }

    fn shared(&mut self, len: u64, data: usize, buffer: Word) -> TermRef<'h> {
        self.raw(Kind::SharedBits, [Word(len), Word(data as u64), buffer])
    }
}

fn clear_padding(bytes: &mut [u8], len: u64) {
    if let Some(last) = bytes.last_mut() {
        *last &= u8::MAX << (len.wrapping_neg() % 8);
    }
}
