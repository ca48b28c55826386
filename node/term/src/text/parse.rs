//! From text to a term.

use std::str::FromStr;

use num_bigint::Sign;

use super::bits;
use super::lexer::{Lexer, Result};
use super::number::{Number, starts_number};
use super::quote::{continues_atom, continues_node, starts_atom};
use crate::etf::read::RecordHead;
use crate::heap::{FragmentBuilder, FunHead};
use crate::view::Export;
use crate::{Atom, ParseError, Pid, Port, Ref, Term};

/// Reads one term in Erlang's syntax, with an optional dot after it.
impl FromStr for Term {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Term> {
        whole(text, |lexer| {
            let (builder, bit_budget) = (FragmentBuilder::default(), bits::budget(text));
            let term = Parser { lexer, builder, open: Vec::new(), bit_budget }.run()?;
            lexer.eat(".");
            Ok(term)
        })
    }
}

impl FromStr for Pid {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Pid> {
        whole(text, Lexer::pid)
    }
}

impl FromStr for Port {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Port> {
        whole(text, Lexer::port)
    }
}

impl FromStr for Ref {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Ref> {
        whole(text, Lexer::reference)
    }
}

fn whole<'t, T>(text: &'t str, read: impl FnOnce(&mut Lexer<'t>) -> Result<T>) -> Result<T> {
    let mut lexer = Lexer::new(text);
    let value = read(&mut lexer)?;
    if lexer.peek().is_none() { Ok(value) } else { Err(lexer.expected("nothing more")) }
}

struct Parser<'s, 't> {
    lexer: &'s mut Lexer<'t>,
    builder: FragmentBuilder,
    /// The terms that aren't closed yet, innermost last, and how many parts each has so far.
    open: Vec<(Open, usize)>,
    bit_budget: u64,
}

enum Open {
    Tuple,
    List,
    /// A list after its `|`.
    Tail,
    Map,
    Fun(Box<FunHead>),
    Record(Box<RecordHead>),
}

impl Open {
    fn closer(&self) -> &'static str {
        match self {
            Open::Tuple | Open::Map | Open::Record(_) => "}",
            Open::List | Open::Tail => "]",
            Open::Fun(_) => ">",
        }
    }
}

impl Parser<'_, '_> {
    fn run(mut self) -> Result<Term> {
        if let Some(open) = self.term()? {
            self.open.push((open, 0));
        }
        while let Some((mut open, parts)) = self.open.pop() {
            if self.part_follows(&mut open, parts)? {
                self.open.push((open, parts + 1));
                let inner = self.term()?;
                self.open.extend(inner.map(|inner| (inner, 0)));
            } else {
                self.close(open, parts);
            }
        }
        Ok(self.builder.finish())
    }

    /// Reads what stands before an open term's next part, or else what closes the term.
    fn part_follows(&mut self, open: &mut Open, parts: usize) -> Result<bool> {
        let lexer = &mut *self.lexer;
        match open {
            Open::Map if parts % 2 == 1 => return lexer.expect("=>").map(|()| true),
            Open::Tail => return lexer.expect("]").map(|()| false),
            Open::List if parts > 0 && lexer.eat("|") => {
                *open = Open::Tail;
                return Ok(true);
            }
            _ if lexer.eat(open.closer()) => return Ok(false),
            Open::Fun(_) if parts == usize::from(u8::MAX) => {
                return Err(lexer.expected("`>`, since a fun captures at most 255 values"));
            }
            _ => {}
        }
        if (parts > 0 || matches!(open, Open::Fun(_))) && !lexer.eat(",") {
            return Err(lexer.expected(format_args!("`,` or `{}`", open.closer())));
        }
        if let Open::Record(head) = open {
            head.fields.push(lexer.atom()?);
            lexer.expect("=")?;
        }
        Ok(true)
    }

    fn close(&mut self, open: Open, parts: usize) {
        match open {
            Open::Tuple => self.builder.tuple(parts),
            Open::List => self.builder.list(parts),
            Open::Tail => self.builder.list_with_tail(parts - 1),
            Open::Fun(head) => self.builder.fun(&head, 0, parts),
            Open::Record(head) => self.builder.record(head.header, &head.fields),
            Open::Map => {
                let _last_wins = self.builder.map(parts / 2);
            }
        }
    }

    /// Reads a whole term, or the start of one that has parts.
    fn term(&mut self) -> Result<Option<Open>> {
        let (lexer, builder) = (&mut *self.lexer, &mut self.builder);
        match lexer.peek() {
            _ if lexer.eat("{") => return Ok(Some(Open::Tuple)),
            _ if lexer.eat("[") => return Ok(Some(Open::List)),
            _ if lexer.eat("#Fun<") => return Ok(Some(Open::Fun(lexer.fun_head()?.into()))),
            _ if lexer.rest.starts_with("#Ref<") => builder.reference(lexer.reference()?),
            _ if lexer.rest.starts_with("#Port<") => builder.port(lexer.port()?),
            _ if lexer.eat("#") => {
                return Ok(Some(if lexer.eat("{") {
                    Open::Map
                } else {
                    Open::Record(lexer.record_head()?.into())
                }));
            }
            _ if lexer.eat("<<") => {
                let bits = lexer.bits(&mut self.bit_budget)?;
                builder.bitstring(bits.bytes, bits.unused);
            }
            _ if lexer.rest.starts_with("~\"") => {
                lexer.take(1);
                builder.binary(lexer.quoted('"')?.into());
            }
            Some('<') => builder.pid(lexer.pid()?),
            Some('"') => {
                let text = lexer.strings()?;
                text.chars().for_each(|c| builder.int(u32::from(c).into()));
                builder.list(text.chars().count());
            }
            Some(c) if starts_number(c) => match lexer.number()? {
                Number::Float(value) => builder.float(value),
                Number::Int(value) => {
                    let (sign, magnitude) = value.to_bytes_le();
                    builder.big_int(sign == Sign::Minus, &magnitude);
                }
            },
            _ if lexer.at_export() => builder.export(lexer.export()?),
            Some(c) if c == '\'' || starts_atom(c) => builder.atom(lexer.atom()?),
            Some(c) if c.is_alphabetic() || c == '_' => {
                let cause =
                    "a term has no variables; an atom that starts like this needs single quotes";
                return Err(lexer.error_at(lexer.offset(), cause));
            }
            _ => return Err(lexer.expected("a term")),
        }
        Ok(None)
    }
}

impl Lexer<'_> {
    fn at_export(&self) -> bool {
        self.rest.strip_prefix("fun").is_some_and(|rest| !rest.starts_with(continues_atom))
    }

    fn export(&mut self) -> Result<Export> {
        self.expect("fun")?;
        let module = self.atom()?;
        let function = self.after(":")?.atom()?;
        let start = self.after("/")?.start();
        match self.integer("an arity")? {
            arity @ ..=Export::MAX_ARITY => Ok(Export::new(module, function, arity)),
            _ => Err(self.error_at(start, "this number can't be an arity")),
        }
    }

    fn fun_head(&mut self) -> Result<FunHead> {
        Ok(FunHead {
            module: self.atom()?,
            arity: self.after(",")?.integer("an arity")?,
            index: self.after(",")?.integer("a fun's index")?,
            uniq: self.after(",")?.integer("a module's digest")?,
            old_index: self.after(",")?.integer("a fun's index")?,
            old_uniq: self.after(",")?.integer("a fun's hash")?,
            creator: self.after(",")?.pid()?,
        })
    }

    fn record_head(&mut self) -> Result<RecordHead> {
        let module = self.atom()?;
        let name = self.after(":")?.atom()?;
        let exported = !self.eat("/private");
        self.expect("{")?;
        Ok(RecordHead { header: [module, name, exported.into()], fields: Vec::new() })
    }

    fn after(&mut self, token: &str) -> Result<&mut Self> {
        self.expect(token)?;
        Ok(self)
    }

    fn pid(&mut self) -> Result<Pid> {
        let (node, [number, serial, creation]) =
            self.after("<")?.node_and::<u32, 3>("a pid is <Node.Number.Serial.Creation>")?;
        self.expect(">")?;
        Ok(Pid::new(node, u64::from(serial) << 32 | u64::from(number), creation))
    }

    fn port(&mut self) -> Result<Port> {
        const FORM: &str = "a port is #Port<Node.Id.Creation>";
        let start = self.start();
        let (node, [id, creation]) = self.after("#Port<")?.node_and::<u64, 2>(FORM)?;
        self.expect(">")?;
        Ok(Port::new(node, id, creation.try_into().map_err(|_| self.error_at(start, FORM))?))
    }

    fn reference(&mut self) -> Result<Ref> {
        const FORM: &str = "a reference is #Ref<Node.Creation/Words>, with one to five words";
        let start = self.start();
        let (node, [creation]) = self.after("#Ref<")?.node_and(FORM)?;
        let words = self.after("/")?.take_while(|c| c.is_ascii_digit() || c == '.');
        let words: Option<Vec<u32>> = words.rsplit('.').map(|word| word.parse().ok()).collect();
        self.expect(">")?;
        words
            .and_then(|words| Ref::new(node, creation, &words))
            .ok_or_else(|| self.error_at(start, FORM))
    }

    /// Reads a node's name and `N` numbers, each after a dot. A name may hold dots and digits too,
    /// so the numbers are taken from the right.
    fn node_and<T: FromStr + Copy + Default, const N: usize>(
        &mut self,
        form: &str,
    ) -> Result<(Atom, [T; N])> {
        let start = self.offset();
        let quoted = self.rest.starts_with('\'').then(|| self.quoted('\'')).transpose()?;
        let mut bare = self.take_while(continues_node);
        let mut numbers = [T::default(); N];
        for number in numbers.iter_mut().rev() {
            let split =
                bare.rsplit_once('.').and_then(|(rest, last)| Some((rest, last.parse().ok()?)));
            (bare, *number) = split.ok_or_else(|| self.error_at(start, form))?;
        }
        if quoted.is_some() != bare.is_empty() {
            return Err(self.error_at(start, form));
        }
        Ok((self.intern(start, quoted.as_deref().unwrap_or(bare))?, numbers))
    }
}
