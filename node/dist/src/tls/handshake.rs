//! The TLS handshake, with the checks that rustls leaves to its caller.

use std::io;

use rustls::ConnectionCommon;
use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::ParsedCertificate;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use trapline_runtime::Cause;

use super::explain::cause_of;
use super::{Tls, name};
use crate::transport::MeteredSocket;

/// RFC 9266's label for a channel binding.
const BINDING_LABEL: &[u8] = b"EXPORTER-Channel-Binding";

/// A socket with TLS on it.
pub(crate) type Secured = Box<TlsStream<MeteredSocket>>;

impl Tls {
    /// Runs the dialler's half.
    pub(crate) async fn connect(&self, socket: MeteredSocket) -> Result<Secured, Cause> {
        let tls = self.current().await;
        let stream = TlsConnector::from(tls.client.clone()).connect(name(), socket).await;
        let stream = stream.map_err(failure)?;
        tls.finish(stream.get_ref().0, stream.get_ref().1)?;
        Ok(Box::new(stream.into()))
    }

    /// Runs the acceptor's half.
    pub(crate) async fn accept(&self, socket: MeteredSocket) -> Result<Secured, Cause> {
        let tls = self.current().await;
        let stream = TlsAcceptor::from(tls.server.clone()).accept(socket).await.map_err(failure)?;
        let (socket, session) = stream.get_ref();
        check_name(session.peer_certificates()).map_err(io::Error::other).map_err(failure)?;
        tls.finish(socket, session)?;
        Ok(Box::new(stream.into()))
    }

    /// Checks the other end's authority, and leaves the channel binding with the socket.
    fn finish<S>(&self, socket: &MeteredSocket, tls: &ConnectionCommon<S>) -> Result<(), Cause> {
        let chain = tls.peer_certificates().unwrap_or_default();
        let refused = |why| format!("the other end's certificate is from a CA that {why}");
        self.authorities.check(chain, UnixTime::now()).map_err(refused).map_err(Cause::Tls)?;
        let binding = tls.export_keying_material([0; 32], BINDING_LABEL, None);
        socket.bind(binding.map_err(io::Error::other).map_err(failure)?);
        Ok(())
    }
}

/// Leaves with the socket why a read failed, if the cause lies in TLS.
pub(crate) fn note_failure(stream: &Secured, error: &io::Error) {
    if let Some(cause) = cause_of(error) {
        stream.get_ref().0.set_fault(cause);
    }
}

/// Checks the name in a client's certificate, which TLS itself does only for a server's. An
/// authority may well sign for more than this cluster.
fn check_name(chain: Option<&[CertificateDer<'_>]>) -> Result<(), rustls::Error> {
    let first = chain.and_then(<[_]>::first).ok_or(rustls::Error::NoCertificatesPresented)?;
    verify_server_name(&ParsedCertificate::try_from(first)?, &name())
}

fn failure(error: io::Error) -> Cause {
    cause_of(&error).unwrap_or_else(|| Cause::Closed(format!("in the TLS handshake: {error}")))
}
