//! What the rest of a program uses. Requests are checked here, in the caller's own process.

use std::fmt;

use trapline::{Addr, Binary, CallError, To};

use crate::client::{Client, MAX_VALUE, Request};

const MAX_KEY: usize = 250;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("a key takes 1 to {MAX_KEY} bytes, and this one has {0}")]
    KeyLength(usize),
    #[error("a key can't hold a space or a control character, and this one has {0:?}")]
    KeyCharacter(char),
    #[error("a value takes at most {MAX_VALUE} bytes, and this one has {0}")]
    ValueLength(usize),
    #[error("memcached refused: {0}")]
    Refused(String),
    /// [`CallError::may_have_been_handled`] says whether memcached may have seen the request.
    #[error("no connection to memcached: {0}")]
    Unavailable(#[from] CallError),
}

/// A handle on the client, for any process or task.
#[derive(Clone)]
pub(crate) struct Cache(pub(crate) Addr<To<Client>>);

impl Cache {
    pub(crate) async fn get(&self, key: &str) -> Result<Option<Binary>, Error> {
        let key = Key::new(key)?;
        self.0.ask(|reply| Request::Get(key, reply)).await?
    }

    pub(crate) async fn set(&self, key: &str, value: impl Into<Binary>) -> Result<(), Error> {
        let (key, value) = (Key::new(key)?, value.into());
        if value.len() > MAX_VALUE {
            return Err(Error::ValueLength(value.len()));
        }
        self.0.ask(|reply| Request::Set(key, value, reply)).await?
    }

    /// Returns whether the key had a value.
    pub(crate) async fn delete(&self, key: &str) -> Result<bool, Error> {
        let key = Key::new(key)?;
        self.0.ask(|reply| Request::Delete(key, reply)).await?
    }
}

/// Text that memcached reads as one key, and never as a second key or a command.
pub(crate) struct Key(String);

impl Key {
    fn new(key: &str) -> Result<Self, Error> {
        if !(1..=MAX_KEY).contains(&key.len()) {
            return Err(Error::KeyLength(key.len()));
        }
        match key.chars().find(|&c| c == ' ' || c.is_control()) {
            Some(character) => Err(Error::KeyCharacter(character)),
            None => Ok(Self(key.to_owned())),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
