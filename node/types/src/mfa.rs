//! A function by name, and its arguments, which are a tuple in Rust and a list on the wire.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeOwned, IgnoredAny, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use trapline_term::{DecodeError, EncodeError, Term, etf};

/// A module, a function and arguments, for a function that this program may not have itself.
///
/// ```
/// use trapline::Mfa;
///
/// #[trapline::process(name = "shop:price")] // or a function in Erlang, or in another binary
/// async fn price(item: String, count: u64) -> u64 {
///     if item == "fig" { 7 * count } else { count }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let call = Mfa::new("shop", "price", ("fig", 3)).typed::<(), u64>();
/// assert_eq!(node.apply(node.name(), call).await?, 21);
/// # Ok(()) }
/// ```
///
/// Its messages and its result are [`Term`]s, unless it is [`typed`](Mfa::typed).
#[must_use = "an Mfa does nothing until it is spawned or applied"]
pub struct Mfa<M = Term, A = Vec<Term>, R = Term> {
    module: String,
    function: String,
    args: A,
    types: PhantomData<fn(M) -> R>,
}

impl<A: Arguments> Mfa<Term, A, Term> {
    /// `args` is a tuple of values with serde, or a `Vec<Term>`.
    pub fn new(module: impl Into<String>, function: impl Into<String>, args: A) -> Self {
        Self { module: module.into(), function: function.into(), args, types: PhantomData }
    }

    /// Says what messages the process takes, and what the function returns.
    pub fn typed<M, R>(self) -> Mfa<M, A, R> {
        Mfa { module: self.module, function: self.function, args: self.args, types: PhantomData }
    }
}

impl<M, A: Clone, R> Clone for Mfa<M, A, R> {
    fn clone(&self) -> Self {
        let (module, function) = (self.module.clone(), self.function.clone());
        Self { module, function, args: self.args.clone(), types: PhantomData }
    }
}

impl<M, A: Arguments, R> fmt::Debug for Mfa<M, A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mfa({}:{}/{})", self.module, self.function, self.args.arity())
    }
}

/// The module, the function and the arguments.
pub fn mfa_parts<M, A, R>(mfa: Mfa<M, A, R>) -> (String, String, A) {
    (mfa.module, mfa.function, mfa.args)
}

/// Arguments that can go to another node: a tuple of up to twelve values with serde, or a
/// `Vec<Term>`. Only this crate implements it.
pub trait Arguments {
    #[doc(hidden)]
    fn arity(&self) -> u32;
    #[doc(hidden)]
    fn write<S: SerializeSeq>(&self, list: &mut S, _: Sealed) -> Result<(), S::Error>;
}

/// Can't be named outside this crate.
#[derive(Debug)]
pub struct Sealed;

/// A tuple that can be read from a list.
pub trait FromList: Sized {
    /// Reads one element for each field.
    fn read<'de, L: SeqAccess<'de>>(list: &mut L) -> Result<Self, L::Error>;
}
impl Arguments for Vec<Term> {
    fn arity(&self) -> u32 {
        self.len().try_into().unwrap_or(u32::MAX)
    }

    fn write<S: SerializeSeq>(&self, list: &mut S, _: Sealed) -> Result<(), S::Error> {
        self.iter().try_for_each(|term| list.serialize_element(term))
    }
}

fn argument<'de, T: DeserializeOwned, L: SeqAccess<'de>>(
    list: &mut L,
    index: u32,
) -> Result<T, L::Error> {
    list.next_element()
        .map_err(|error| de::Error::custom(format_args!("argument {}: {error}", index + 1)))?
        .ok_or_else(|| de::Error::custom("too few arguments"))
}

macro_rules! tuples {
    ($($arity:literal => ($($T:ident $index:tt),*))*) => {$(
        impl<$($T: Serialize),*> Arguments for ($($T,)*) {
            fn arity(&self) -> u32 {
                $arity
            }

            fn write<S: SerializeSeq>(&self, _list: &mut S, _: Sealed) -> Result<(), S::Error> {
                $(_list.serialize_element(&self.$index)?;)*
                Ok(())
            }
        }

        impl<$($T: DeserializeOwned),*> FromList for ($($T,)*) {
            fn read<'de, List: SeqAccess<'de>>(_list: &mut List) -> Result<Self, List::Error> {
                Ok(($(argument::<$T, _>(_list, $index)?,)*))
            }
        }
    )*};
}

tuples! {
    0 => ()
    1 => (A 0)
    2 => (A 0, B 1)
    3 => (A 0, B 1, C 2)
    4 => (A 0, B 1, C 2, D 3)
    5 => (A 0, B 1, C 2, D 3, E 4)
    6 => (A 0, B 1, C 2, D 3, E 4, F 5)
    7 => (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    8 => (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
    9 => (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8)
    10 => (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9)
    11 => (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10)
    12 => (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11)
}

struct AsList<A>(A);

impl<A: Arguments> Serialize for AsList<&A> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.0.arity() as usize))?;
        self.0.write(&mut list, Sealed)?;
        list.end()
    }
}

impl<'de, A: FromList> Deserialize<'de> for AsList<A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(AsList(PhantomData))
    }
}

impl<'de, A: FromList> Visitor<'de> for AsList<PhantomData<A>> {
    type Value = AsList<A>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of arguments")
    }

    fn visit_seq<L: SeqAccess<'de>>(self, mut list: L) -> Result<AsList<A>, L::Error> {
        let arguments = A::read(&mut list)?;
        match list.next_element()? {
            Some(IgnoredAny) => Err(de::Error::custom("too many arguments")),
            None => Ok(AsList(arguments)),
        }
    }
}

/// Writes arguments as a list, with notes.
pub fn encode_arguments(
    args: &impl Arguments,
    limits: etf::Limits,
) -> Result<Vec<u8>, EncodeError> {
    etf::to_noted(&AsList(args), limits)
}

/// Reads a list of arguments.
pub fn decode_arguments<A: FromList>(
    bytes: Vec<u8>,
    limits: etf::Limits,
) -> Result<A, DecodeError> {
    etf::from_vec(bytes, limits).map(|AsList(arguments)| arguments)
}
