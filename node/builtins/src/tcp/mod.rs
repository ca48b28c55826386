//! TCP sockets that processes own.
