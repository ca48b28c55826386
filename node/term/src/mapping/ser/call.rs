//! Writing a [call](crate::mapping::call): the value as it is, and then `From` moved in front of it.

use std::ops::Range;

use serde::Serialize;

use super::{Result, Serializer};
use crate::EncodeError;
use crate::etf::tag;
use crate::etf::write::{Put, fill_header};
use crate::mapping::call::{REPLY_KEY, map_of};
use crate::mapping::depth::Layer;

/// The key of a struct's field, and that of a struct with flattened fields.
const REPLY_KEYS: [&[u8]; 2] = [REPLY_KEY, b"\x6d\0\0\0\x05reply"];

/// A `Reply` that has been written.
pub(super) struct WrittenReply {
    bytes: Range<usize>,
    level: usize,
}

impl Serializer<'_> {
    pub(super) fn caller<T: Serialize + ?Sized>(&mut self, from: &T) -> Result {
        let (start, notes) = (self.out.len(), self.notes.len());
        self.value(from)?;
        // The reader of a call moves `From` again, and its notes would stay behind.
        self.notes.truncate(notes);
        if let Some(replies) = &mut self.replies {
            replies.push(WrittenReply {
                bytes: start..self.out.len(),
                level: self.depth.level(Layer::Term),
            });
        }
        Ok(())
    }

    pub(super) fn call<T: Serialize + ?Sized>(&mut self, call: &T) -> Result {
        self.out.tuple(3);
        let tag = self.out.len();
        self.out.atom("$gen_call");
        self.note_term(tag, 0);
        let (start, outer) = (self.out.len(), self.replies.replace(Vec::new()));
        self.inside(Layer::Term, call)?;
        let replies = std::mem::replace(&mut self.replies, outer).unwrap_or_default();
        let (from, surplus) = self.take_out(start, &replies).ok_or_else(|| {
            let rule = "a call's Reply must be its last field, or `reply` if its fields have names";
            EncodeError::Invalid(rule.into())
        })?;
        self.out[start..from.end].rotate_right(from.len());
        self.out.drain(surplus.start + from.len()..surplus.end + from.len());
        self.relocate(start, |offset| match offset {
            _ if from.contains(&offset) => start + offset - from.start,
            _ if offset >= from.end => offset - surplus.len(),
            _ if offset >= surplus.end => offset + from.len() - surplus.len(),
            _ => offset + from.len(),
        });
        Ok(())
    }

    /// Finds `From` in the call at `start`, and no longer counts it in the header around it. Returns
    /// where it is, and the bytes before it that must go too.
    fn take_out(
        &mut self,
        start: usize,
        replies: &[WrittenReply],
    ) -> Option<(Range<usize>, Range<usize>)> {
        let (level, last) = (self.depth.level(Layer::Term) + 1, replies.last()?);
        let from = last.bytes.clone();
        match self.out[start..] {
            _ if from.start == start => {
                self.out.tuple(0);
                Some((from, start..start))
            }
            [tag::SMALL_TUPLE, len, ..]
                if last.level == level + 1 && from.end == self.out.len() =>
            {
                self.out[start + 1] -= 1;
                // One field stands alone.
                Some((from, start..if len == 2 { start + 2 } else { start }))
            }
            _ => {
                let (header, len) = map_of(&self.out[start..])?;
                let level = level + 1 + usize::from(header > 0);
                let found =
                    replies.iter().filter(|caller| caller.level == level).find_map(|caller| {
                        let from = caller.bytes.clone();
                        let key =
                            REPLY_KEYS.iter().find(|key| self.out[..from.start].ends_with(key))?;
                        Some((from.clone(), from.start - key.len()..from.start))
                    })?;
                fill_header(&mut self.out, start + header, tag::MAP, len - 1);
                Some(found)
            }
        }
    }
}
