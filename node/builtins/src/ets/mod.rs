//! Tables in memory that processes share: Erlang's ETS.
