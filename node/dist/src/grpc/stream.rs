//! What HTTP/2 runs on: a [`Wire`] as it is, or TLS over it.
//!
//! The wire is below TLS, so the bounds on a stranger cover its TLS handshake, and a byte of an
//! unfinished record is a sign of life like any other.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rustls::ConnectionCommon;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use trapline_runtime::Cause;

use super::framing::Framing;
use crate::hub::wire::Wire;
use crate::tls::{self, Tls};

/// RFC 9266's label for a channel binding.
const BINDING_LABEL: &[u8] = b"EXPORTER-Channel-Binding";

pub(crate) enum Stream {
    Plain { wire: Wire, has_read: bool, framing: Framing },
    Secure(Box<TlsStream<Wire>>),
}

impl Stream {
    /// Runs the dialler's half of the TLS handshake, if this end has TLS.
    pub(crate) async fn dial(wire: Wire, tls: Option<&Tls>) -> Result<Self, Cause> {
        let Some(tls) = tls else {
            return Ok(Self::Plain { wire, has_read: false, framing: Framing::default() });
        };
        let tls = Box::pin(tls.current()).await;
        let connect = TlsConnector::from(tls.client.clone()).connect(tls::name(), wire);
        // Boxed so that no plain socket's task has to have room for it.
        let stream = Box::pin(connect).await.map_err(failure)?;
        tls.check_authority(stream.get_ref().1.peer_certificates())?;
        bind(stream.get_ref().0, stream.get_ref().1)?;
        Ok(Self::Secure(Box::new(stream.into())))
    }

    /// Runs the acceptor's half.
    pub(super) async fn accept(wire: Wire, tls: Option<&Tls>) -> Result<Self, Cause> {
        let Some(tls) = tls else {
            return Ok(Self::Plain { wire, has_read: false, framing: Framing::of_client() });
        };
        let tls = Box::pin(tls.current()).await;
        let accept = TlsAcceptor::from(tls.server.clone()).accept(wire);
        let stream = Box::pin(accept).await.map_err(failure)?;
        let (wire, session) = stream.get_ref();
        tls::check_name(session.peer_certificates()).map_err(io::Error::other).map_err(failure)?;
        tls.check_authority(session.peer_certificates())?;
        bind(wire, session)?;
        Ok(Self::Secure(Box::new(stream.into())))
    }

    fn writer(&mut self) -> Pin<&mut (dyn AsyncWrite + Unpin)> {
        match self {
            Self::Plain { wire, .. } => Pin::new(wire),
            Self::Secure(stream) => Pin::new(stream),
        }
    }
}

fn bind<Side>(wire: &Wire, session: &ConnectionCommon<Side>) -> Result<(), Cause> {
    let binding = session.export_keying_material([0; 32], BINDING_LABEL, None);
    wire.bind(binding.map_err(io::Error::other).map_err(failure)?);
    Ok(())
}

fn failure(error: io::Error) -> Cause {
    tls::cause_of(&error).unwrap_or_else(|| Cause::Closed(format!("in the TLS handshake: {error}")))
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Plain { wire, has_read, framing } => {
                let before = buf.filled().len();
                ready!(Pin::new(&mut *wire).poll_read(cx, buf))?;
                // A TLS alert or hello. HTTP/2 begins with neither, from either end.
                if !std::mem::replace(has_read, true)
                    && let [21 | 22, 3, ..] = buf.filled()[before..]
                {
                    wire.blame(Cause::Tls("the other end uses it, and this one doesn't".into()));
                    return Poll::Ready(Err(io::ErrorKind::InvalidData.into()));
                }
                // Under TLS no proxy can add frames, since the proofs are bound to the session.
                wire.note_data(framing.has_data(&buf.filled()[before..]));
                Poll::Ready(Ok(()))
            }
            Self::Secure(stream) => match ready!(Pin::new(&mut *stream).poll_read(cx, buf)) {
                // HTTP/2 marks the end of its streams, so it needs no `close_notify` to see a cut.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
                Err(error) => {
                    // A dialler learns only now that its certificate was refused.
                    if let Some(cause) = tls::cause_of(&error) {
                        stream.get_ref().0.blame(cause);
                    }
                    Poll::Ready(Err(error))
                }
                Ok(()) => Poll::Ready(Ok(())),
            },
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().writer().poll_write(cx, buf)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().writer().poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        match self {
            Self::Plain { wire, .. } => wire.is_write_vectored(),
            Self::Secure(stream) => stream.is_write_vectored(),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().writer().poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().writer().poll_shutdown(cx)
    }
}
