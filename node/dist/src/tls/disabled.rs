//! Stands in for the module `tls` when its feature is off.

use std::{future, io};

use trapline_runtime::Cause;

use crate::transport::MeteredSocket;

/// Without the feature `tls` this type has no values, so every socket is plain.
#[derive(Debug, Clone)]
pub enum Tls {}

pub(crate) type Secured = Box<MeteredSocket>;

impl Tls {
    pub(crate) async fn connect(&self, _: MeteredSocket) -> Result<Secured, Cause> {
        match *self {}
    }

    pub(crate) async fn accept(&self, _: MeteredSocket) -> Result<Secured, Cause> {
        match *self {}
    }

    pub(crate) fn watch_expiry(self) -> future::Pending<()> {
        match self {}
    }
}

pub(crate) fn note_failure(_: &Secured, _: &io::Error) {}

pub(crate) mod erlang {
    use trapline_builtins::distribution::{TlsEnd, TlsOptions};

    use super::{Cause, MeteredSocket};

    pub(crate) enum Shown {}

    impl Shown {
        pub(crate) fn fits(&self, _: &str) -> bool {
            match *self {}
        }
    }

    fn missing<T>() -> Result<T, Cause> {
        Err(Cause::Tls("the binary was built without the feature `tls`".to_owned()))
    }

    pub(crate) async fn check(_: &TlsOptions, _: bool) -> Result<(), Cause> {
        missing()
    }

    pub(crate) async fn connect(
        _: &TlsEnd,
        _: &str,
        _: MeteredSocket,
    ) -> Result<MeteredSocket, Cause> {
        missing()
    }

    pub(crate) async fn accept(
        _: &TlsEnd,
        _: MeteredSocket,
    ) -> Result<(MeteredSocket, Shown), Cause> {
        missing()
    }
}
