//! Entities and singletons, on a test cluster. The rules E1 to E8 are in `docs/rules.md`.

mod hosting;
mod moving;
mod ownership;
mod reminders;
mod replies;
mod simulation;
mod singletons;
mod stored;
mod support;
mod unread;
mod via;
