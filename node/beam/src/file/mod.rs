//! Reading a `.beam` file. Each feature of the format is detected by itself, since a file follows the
//! OTP that compiled it.

mod chunks;
mod mfa;
mod opcode;
mod operand;
mod reader;
mod records;

use trapline_term::{Atom, Term, etf};

use self::chunks::Chunks;
pub(crate) use self::mfa::Mfa;
pub(crate) use self::opcode::Opcode;
pub(crate) use self::operand::Operand;
use self::operand::Tag;
use self::reader::Reader;
pub(crate) use self::records::Definition;
use crate::error::{LoadError, Result, malformed};

/// As in OTP, code on a later line has no source line.
const LAST_LINE: u32 = (1 << 24) - 1;

/// The content of a file, with every atom looked up.
pub(crate) struct File {
    pub(crate) name: Atom,
    pub(crate) md5: [u8; 16],
    pub(crate) operations: Vec<Operation>,
    pub(crate) imports: Vec<Mfa>,
    /// The exported functions, each with the label of its code.
    pub(crate) exports: Vec<(Mfa, u32)>,
    pub(crate) funs: Vec<FunEntry>,
    pub(crate) literals: Vec<Term>,
    pub(crate) records: Vec<Definition>,
    pub(crate) strings: Vec<u8>,
    /// The source lines, indexed by the operand of `line`. The first stands for none.
    pub(crate) lines: Vec<SourceLine>,
    /// The files that `lines` refer to. The first is the module's own.
    pub(crate) sources: Vec<String>,
    /// What `module_info` shows as `attributes` and `compile`.
    pub(crate) attributes: Term,
    pub(crate) compile_info: Term,
}

/// An instruction as the compiler wrote it.
pub(crate) struct Operation {
    pub(crate) opcode: Opcode,
    pub(crate) operands: Vec<Operand>,
}

pub(crate) struct FunEntry {
    /// The function that holds its code, whose last arguments are the captured values.
    pub(crate) function: Mfa,
    pub(crate) label: u32,
    pub(crate) index: u32,
    pub(crate) captured: u8,
    pub(crate) old_uniq: i32,
}

/// A line in a source file. Line 0 is nowhere.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct SourceLine {
    pub(crate) source: u32,
    pub(crate) line: u32,
}

impl File {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let bytes = chunks::uncompressed(bytes)?;
        let chunks = Chunks::split(&bytes)?;
        let atoms = Atoms::read(chunks.required("AtU8")?)?;
        let name = atoms.get(1)?;
        let function = |module, reader: &mut Reader<'_>| {
            Ok(Mfa { module, function: atoms.get(reader.u32()?)?, arity: arity(reader)? })
        };
        let import = |reader: &mut Reader<'_>| function(atoms.get(reader.u32()?)?, reader);
        let export = |reader: &mut Reader<'_>| Ok((function(name, reader)?, reader.u32()?));
        let fun = |reader: &mut Reader<'_>| {
            let (function, label, index) = (function(name, reader)?, reader.u32()?, reader.u32()?);
            let (captured, old_uniq) = (arity(reader)?, reader.u32()?.cast_signed());
            match captured <= function.arity {
                true => Ok(FunEntry { function, label, index, captured, old_uniq }),
                false => Err(malformed(format!("{function} captures more than it takes"))),
            }
        };
        let info = |name| chunks.optional(name).map_or(Ok(Term::nil()), |chunk| term(chunk.rest));
        let (lines, sources) = lines(name, chunks.optional("Line"))?;
        let literals = chunks.optional("LitT").map_or(Ok(Vec::new()), literals)?;
        let records = |chunk| records::read(chunk, &atoms, &literals);
        Ok(Self {
            name,
            md5: chunks.md5(),
            operations: code(chunks.required("Code")?, &atoms)?,
            imports: chunks.required("ImpT")?.table(import)?,
            exports: chunks.required("ExpT")?.table(export)?,
            funs: chunks.optional("FunT").map_or(Ok(Vec::new()), |chunk| chunk.table(fun))?,
            records: chunks.optional("Recs").map_or(Ok(Vec::new()), records)?,
            literals,
            strings: chunks.required("StrT")?.rest.to_vec(),
            lines,
            sources,
            attributes: info("Attr")?,
            compile_info: info("CInf")?,
        })
    }
}

/// The MD5 of the module in a file.
pub(crate) fn md5(file: &[u8]) -> Result<[u8; 16]> {
    Ok(Chunks::split(&chunks::uncompressed(file)?)?.md5())
}

/// The module that an uncompressed file holds.
pub(crate) fn module_name(file: &[u8]) -> Result<Atom> {
    let atoms = Chunks::split(file)?.named(b"AtU8").ok_or_else(|| malformed("it has no atoms"))?;
    Atoms::read(Reader::new(atoms, "AtU8"))?.get(1)
}

/// One of a file's chunks, if it has that.
pub(crate) fn chunk(file: &[u8], name: [u8; 4]) -> Option<Vec<u8>> {
    Chunks::split(&chunks::uncompressed(file).ok()?).ok()?.named(&name).map(<[u8]>::to_vec)
}

struct Atoms(Vec<Atom>);

impl Atoms {
    /// From OTP 28 on the count is negative, and each length is an operand.
    fn read(mut chunk: Reader<'_>) -> Result<Self> {
        let count = chunk.u32()?.cast_signed();
        let atom = |chunk: &mut Reader<'_>| {
            let len = if count < 0 { operand::unsigned(chunk)? } else { chunk.u8()?.into() };
            let text = str::from_utf8(chunk.bytes(len as usize)?);
            let text = text.map_err(|_| malformed("an atom is not UTF-8"))?;
            Atom::new(text).map_err(|error| malformed(error.to_string()))
        };
        chunk.repeat(count.unsigned_abs(), atom).map(Self)
    }

    /// Atoms are numbered from 1.
    fn get(&self, number: u32) -> Result<Atom> {
        let atom = self.0.get((number as usize).wrapping_sub(1));
        atom.copied().ok_or_else(|| malformed(format!("there is no atom {number}")))
    }
}

fn arity(reader: &mut Reader<'_>) -> Result<u8> {
    reader.u32()?.try_into().map_err(|_| malformed("an arity is over 255"))
}

fn term(bytes: &[u8]) -> Result<Term> {
    let term = etf::Decoder::new(bytes, etf::Limits::default()).and_then(|mut decoder| {
        decoder.own_atoms();
        decoder.finish()
    });
    term.map_err(|error| malformed(format!("a literal doesn't decode: {error}")))
}

/// Up to OTP 27 the literals are compressed, and their size comes first. From 28 on that size is 0.
fn literals(mut chunk: Reader<'_>) -> Result<Vec<Term>> {
    let inflated = (chunk.u32()? > 0).then(|| chunks::inflate_literals(chunk.rest)).transpose()?;
    let table = inflated.as_ref().map_or(chunk, |bytes| Reader::new(bytes, "LitT"));
    table.table(|table| term(table.sized()?))
}

fn code(mut chunk: Reader<'_>, atoms: &Atoms) -> Result<Vec<Operation>> {
    let _header = chunk.sized()?;
    let mut operations = Vec::new();
    loop {
        let number = chunk.u8()?;
        let (opcode, count) = Opcode::numbered(number).ok_or(LoadError::UnknownOpcode(number))?;
        if opcode == Opcode::int_code_end {
            return Ok(operations);
        }
        let operands = chunk.repeat(count, |chunk| Operand::read(chunk, atoms))?;
        operations.push(Operation { opcode, operands });
    }
}

fn lines(module: Atom, chunk: Option<Reader<'_>>) -> Result<(Vec<SourceLine>, Vec<String>)> {
    let (mut lines, mut sources) =
        (vec![SourceLine::default()], vec![format!("{}.erl", module.as_str())]);
    let Some(mut chunk) = chunk else { return Ok((lines, sources)) };
    let _version_flags_and_uses = chunk.bytes(12)?;
    let (line_count, source_count) = (chunk.u32()?, chunk.u32()?);
    let mut source = 0;
    while lines.len() <= line_count as usize {
        match operand::saturated(&mut chunk)? {
            (Tag::Integer, line @ ..=LAST_LINE) => lines.push(SourceLine { source, line }),
            (Tag::Integer, _) => lines.push(SourceLine::default()),
            (Tag::Atom, next) if next <= source_count => source = next,
            _ => return Err(malformed("the table of lines has a bad entry")),
        }
    }
    sources.extend(chunk.repeat(source_count, |chunk| {
        let len = u16::from_be_bytes(chunk.array()?);
        Ok(String::from_utf8_lossy(chunk.bytes(len.into())?).into_owned())
    })?);
    Ok((lines, sources))
}
