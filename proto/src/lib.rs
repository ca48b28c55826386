//! The gRPC protocol that Trapline nodes speak.
