//! Operations that move terms, take them apart and make them.

use trapline_term::heap::Slot;

use super::operands::groups;
use super::{Translated, Translator};
use crate::error::{Result, malformed};
use crate::file::Opcode::{self, *};
use crate::file::Operand::{self, List};
use crate::vm::Instruction::{self, *};
use crate::vm::Src;

impl Translator<'_> {
    pub(super) fn data(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<Translated> {
        Ok(Translated::One(match (opcode, operands) {
            (r#move, [src, dst]) => match (self.source(src)?, self.register(dst)?) {
                (value, dst) if let Some(src) = value.register() => Move { src, dst },
                (value, dst) => Load { value, dst },
            },
            (swap, [a, b]) => Swap { a: self.register(a)?, b: self.register(b)? },
            (init_yregs, [List(all)]) => match &all[..] {
                [one] => Load { value: Src(Slot::NIL), dst: self.register(one)? },
                _ => Clear {
                    registers: all.iter().map(|y| self.register(y)).collect::<Result<_>>()?,
                },
            },
            (allocate, [frame, _]) => Allocate { frame: self.count(frame)? },
            (allocate_heap, [frame, words, live]) => {
                let test = self.test_heap(words, live)?;
                self.emit(test);
                Allocate { frame: self.count(frame)? }
            }
            (test_heap, [words, live]) => self.test_heap(words, live)?,
            (deallocate, [frame]) | (trim, [frame, _]) => Deallocate { frame: self.count(frame)? },

            (get_list, [list, head, tail]) => {
                let (head, tail) = (self.register(head)?, self.register(tail)?);
                GetList { list: self.in_register(list)?, head, tail }
            }
            (get_hd, [list, head]) => GetList {
                list: self.in_register(list)?,
                head: self.register(head)?,
                tail: Self::DISCARD,
            },
            (get_tl, [list, tail]) => GetList {
                list: self.in_register(list)?,
                head: Self::DISCARD,
                tail: self.register(tail)?,
            },
            (get_tuple_element, [tuple, index, dst]) => {
                let (index, dst) = (self.unsigned(index)?, self.register(dst)?);
                GetElement { tuple: self.in_register(tuple)?, index, dst }
            }
            (set_tuple_element, [value, tuple, index]) => {
                let (tuple, index) = (self.register(tuple)?, self.unsigned(index)?);
                SetElement { tuple, index, value: self.source(value)? }
            }
            (put_list, [head, tail, dst]) => PutList {
                head: self.source(head)?,
                tail: self.source(tail)?,
                dst: self.register(dst)?,
            },
            (put_tuple2, [dst, List(elements)]) => {
                match (self.sources(elements)?, self.register(dst)?) {
                    (pair, dst) if pair.len() == 2 => {
                        PutPair { first: pair[0], second: pair[1], dst }
                    }
                    (elements, dst) => PutTuple { elements, dst },
                }
            }
            (update_record, [_hint, _size, tuple, dst, List(changes)]) => {
                let mut change = |[position, value]: &[Operand; 2]| {
                    let index = self.unsigned::<usize>(position)?.checked_sub(1);
                    Ok((index.ok_or_else(|| malformed("a position is 0"))?, self.source(value)?))
                };
                let mut changes: Box<[_]> =
                    groups(changes)?.iter().map(&mut change).collect::<Result<_>>()?;
                changes.sort_by_key(|(index, _)| *index);
                UpdateRecord { tuple: self.in_register(tuple)?, changes, dst: self.register(dst)? }
            }
            (make_fun3, [index, dst, List(captured)]) => {
                let (index, dst) = (self.unsigned::<usize>(index)?, self.register(dst)?);
                let entry = self.file.funs.get(index);
                if entry.is_none_or(|entry| usize::from(entry.captured) != captured.len()) {
                    return Err(malformed("a fun is not as its entry says"));
                }
                match Src(self.templates[index].get().into()) {
                    value if captured.is_empty() => Load { value, dst },
                    template => {
                        PutFun { template, captured: Box::new(self.sources(captured)?), dst }
                    }
                }
            }

            (get_map_elements, [fail, map, List(fields)]) => {
                let mut field =
                    |[key, dst]: &[Operand; 2]| Ok((self.source(key)?, self.register(dst)?));
                let fields = groups(fields)?.iter().map(&mut field).collect::<Result<_>>()?;
                GetMap { map: self.in_register(map)?, fields, fail: self.label(fail)? }
            }
            (has_map_fields, [fail, map, List(keys)]) => {
                let fields = self.sources(keys)?.iter().map(|&key| (key, Self::DISCARD)).collect();
                GetMap { map: self.in_register(map)?, fields, fail: self.label(fail)? }
            }
            (put_map_assoc | put_map_exact, [fail, map, dst, live, List(entries)]) => {
                self.safe_point(self.count(live)?);
                let (must_exist, dst) = (opcode == put_map_exact, self.register(dst)?);
                let mut entries = Vec::from_iter(groups(entries)?);
                // As in OTP, a `badkey` names the least of the constant keys that are missing.
                if must_exist && entries.iter().all(|[key, _]| self.value(key).is_some()) {
                    entries.sort_by(|[a, _], [b, _]| self.value(a).cmp(&self.value(b)));
                }
                let mut entry =
                    |[key, value]: &[Operand; 2]| Ok([self.source(key)?, self.source(value)?]);
                let entries = entries.into_iter().map(&mut entry).collect::<Result<_>>()?;
                match self.value(map).and_then(|map| map.as_map()) {
                    Some(map) if map.is_empty() && !must_exist => NewMap { entries, dst },
                    _ => PutMap {
                        map: self.in_register(map)?,
                        entries,
                        must_exist,
                        dst,
                        fail: self.fail(fail)?,
                    },
                }
            }
            _ => return Ok(Translated::Other),
        }))
    }

    fn test_heap(&mut self, words: &Operand, live: &Operand) -> Result<Instruction> {
        let live = self.count(live)?;
        self.safe_point(live);
        Ok(TestHeap { words: self.unsigned(words)?, live })
    }
}
