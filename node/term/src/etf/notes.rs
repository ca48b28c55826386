//! Notes: what serde said of a Rust value, and its term doesn't show.
//!
//! `stop` may be a variant, a unit struct or an `Atom`. A type that says what it expects can tell,
//! but an untagged, internally tagged or flattened one asks what is there. So notes may follow a
//! term, where Erlang's `binary_to_term` ignores them:
//!
//! ```text
//! tag::NOTES, (kind: u8, offset: u32, [len: u32, data])*, the length of the notes: u32
//! ```
//!
//! Where notes follow, even none, an atom that has no note is a `bool`, a `None`, a field's name or
//! a variant in `CamelCase`, and a tuple that starts with a variant is that variant's fields.
//!
//! Notes are stored with users' data, so kinds are never renumbered. Readers skip unknown ones.

use smallvec::SmallVec;

use super::tag;

/// The tag and the length.
const FRAME_LEN: usize = 5;
/// A kind with this bit has data.
const HAS_DATA: u8 = 0x80;

/// Defines the kinds, and the way back from a byte.
macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident = $byte:expr,)*) => {
        /// What a note says of the term at its offset.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(u8)]
        pub(crate) enum NoteKind {
            $($(#[$doc])* $name = $byte,)*
        }

        const KINDS: &[NoteKind] = &[$(NoteKind::$name),*];
    };
}

kinds! {
    /// The atom is `()` or a unit struct.
    Unit = 0,
    /// That unit is inside a `Some`.
    Some = 1,
    /// That unit is inside an `Ok`.
    Ok = 2,
    /// The integer is a `char`.
    Char = 3,
    /// The atom is a variant whose name is the same text.
    Verbatim = 4,
    /// The atom is a value, though it stands where a variant's tag or a field's name would.
    Value = 5,
    /// The map's first entry names an Elixir module, and is no field.
    Struct = 6,
    /// The atom tags a tuple variant that has one field, as its others are skipped.
    Fields = 7,
    /// It was a `Term` or an `Atom`, so nothing in it has notes. The data is its length.
    Term = HAS_DATA,
    /// The atom is the variant that the data names.
    Variant = HAS_DATA | 1,
    /// The atom is the `f32` or `f64` with the data's bits.
    Float = HAS_DATA | 2,
    /// The data is the text that the value gives a human-readable format.
    Text = HAS_DATA | 3,
}

/// A note on the term at `offset`. Of two at one offset, the later is about the outer value.
#[derive(Debug)]
pub(crate) struct Note {
    pub(crate) kind: NoteKind,
    pub(crate) offset: usize,
    pub(crate) data: SmallVec<[u8; 16]>,
}

/// Appends notes to the term in `out`.
#[inline]
pub(crate) fn write(notes: &[Note], out: &mut Vec<u8>) {
    out.push(tag::NOTES);
    let start = out.len();
    for note in notes {
        out.push(note.kind as u8);
        out.extend((note.offset as u32).to_be_bytes());
        if note.kind as u8 & HAS_DATA != 0 {
            out.extend((note.data.len() as u32).to_be_bytes());
            out.extend_from_slice(&note.data);
        }
    }
    out.extend(((out.len() - start) as u32).to_be_bytes());
}

/// How many bytes at the end of an encoding are its notes.
///
/// A term without notes may end in a binary that looks like some. The answer is certain once the
/// term is seen to end where they begin.
#[inline]
pub(crate) fn len(encoding: &[u8]) -> Option<usize> {
    let len = (u32::from_be_bytes(*encoding.last_chunk()?) as usize).checked_add(FRAME_LEN)?;
    (encoding[encoding.len().checked_sub(len)?] == tag::NOTES).then_some(len)
}

/// Takes the notes off what [`to_noted`](super::to_noted) gave, for a reader that knows none.
pub fn strip_notes(encoding: &mut Vec<u8>) {
    encoding.truncate(encoding.len() - len(encoding).unwrap_or(0));
}

/// The notes of an encoding, by offset.
#[derive(Debug)]
pub(crate) struct Notes {
    /// Those at one offset go from the outermost value inwards.
    sorted: Vec<Note>,
    /// Where the `Term`s start and end.
    terms: Vec<(usize, usize)>,
}

impl Notes {
    pub(crate) fn read(encoding: &[u8]) -> Option<Self> {
        let framed = &encoding[encoding.len() - len(encoding)?..];
        let (mut rest, mut sorted) = (&framed[1..][..framed.len() - FRAME_LEN], Vec::new());
        while let Some(&byte) = rest.split_off_first() {
            let offset = number(&mut rest)?;
            let len = if byte & HAS_DATA == 0 { 0 } else { number(&mut rest)? };
            let data = rest.split_off(..len)?;
            if let Some(&kind) = KINDS.iter().find(|kind| **kind as u8 == byte) {
                sorted.push(Note { kind, offset, data: SmallVec::from_slice(data) });
            }
        }
        sorted.reverse();
        sorted.sort_by_key(|note| note.offset);
        let terms = sorted.iter().filter(|note| note.kind == NoteKind::Term).filter_map(|note| {
            Some((note.offset, note.offset.checked_add(number(&mut &note.data[..])?)?))
        });
        Some(Self { terms: terms.collect(), sorted })
    }

    pub(crate) fn at(&self, offset: usize) -> &[Note] {
        let from = &self.sorted[self.sorted.partition_point(|note| note.offset < offset)..];
        &from[..from.partition_point(|note| note.offset == offset)]
    }

    /// Whether `offset` is in a `Term`.
    pub(crate) fn is_in_term(&self, offset: usize) -> bool {
        let before = &self.terms[..self.terms.partition_point(|&(start, _)| start <= offset)];
        before.last().is_some_and(|&(_, end)| offset < end)
    }
}

fn number(bytes: &mut &[u8]) -> Option<usize> {
    Some(u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize)
}
