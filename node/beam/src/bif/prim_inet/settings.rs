//! A socket's options: reading them from terms, and their values.

use std::time::Duration;

use socket2::Type;
use trapline_builtins::ports::Demand;
use trapline_builtins::tcp::Framing;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::Timeout;
use super::port::Inet;
use super::sockopt::{self, Setting};
use crate::bif::erlang::packet::Packet;
use crate::vm::FromTerm;

const LARGEST_DATAGRAM: usize = 1 << 16;

/// The options that change no result, with their defaults. Some tune how OTP's driver
/// batches its work, and the others are for another protocol or system.
const KEPT: [(&str, Value); 8] = [
    ("debug", Value::Flag(false)),
    ("delay_send", Value::Flag(false)),
    ("exclusiveaddruse", Value::Flag(false)),
    ("high_msgq_watermark", Value::Number(8192)),
    ("low_msgq_watermark", Value::Number(4096)),
    ("non_block_send", Value::Flag(false)),
    ("read_ahead", Value::Flag(true)),
    ("read_packets", Value::Number(5)),
];

#[derive(Clone, Copy)]
enum Value {
    Flag(bool),
    Number(u32),
}

/// The values of the option `active`.
#[derive(Clone, Copy)]
pub(super) enum ActiveMode {
    Is(Demand),
    /// This many packets more, or fewer.
    Add(i16),
}

/// What a socket inherits from its listener, besides what the kernel passes on.
#[derive(Clone)]
pub(super) struct Settings {
    /// The option `active`, unless the socket is a connection, which keeps that itself.
    pub(super) demand: Demand,
    pub(super) packet: Packet,
    packet_name: Term,
    /// 0 stands for no limit.
    pub(super) packet_size: usize,
    pub(super) buffer: usize,
    /// Until `buffer` has been set, it grows with `recbuf`, and doesn't limit a raw packet.
    is_buffer_set: bool,
    pub(super) delimiter: u8,
    pub(super) is_binary: bool,
    pub(super) header: usize,
    /// Whether data comes as `{tcp, Port, Data}`, rather than `{Port, {data, Data}}`.
    pub(super) is_tagged: bool,
    pub(super) exit_on_close: bool,
    pub(super) show_econnreset: bool,
    pub(super) send_timeout: Timeout,
    pub(super) send_timeout_close: bool,
    /// A sender that fills the queue to the high watermark waits until it is down to the low one.
    pub(super) high_watermark: usize,
    pub(super) low_watermark: usize,
    /// The option `priority`. The OS forgets it when `tos` is set, and doesn't pass it on from a
    /// listener.
    priority: u32,
    linger: (bool, u32),
    kept: [Value; KEPT.len()],
}

/// What is left to do for options that have been read, beyond storing the [`Settings`].
#[derive(Default)]
pub(super) struct Changes {
    pub(super) active: Option<ActiveMode>,
    pub(super) kernel: Vec<Setting>,
    /// Whether the connection has to hear of the settings.
    pub(super) concern_connection: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            demand: Demand::Passive,
            packet: Packet::Raw,
            packet_name: 0.into(),
            packet_size: 0,
            buffer: 9216,
            is_buffer_set: false,
            delimiter: b'\n',
            is_binary: false,
            header: 0,
            is_tagged: true,
            exit_on_close: true,
            show_econnreset: false,
            send_timeout: Timeout::NEVER,
            send_timeout_close: false,
            high_watermark: 8192,
            low_watermark: 4096,
            priority: 0,
            linger: (false, 0),
            kept: KEPT.map(|(_, default)| default),
        }
    }
}

impl Settings {
    /// The settings of a socket that a Rust process has opened.
    pub(super) fn of_rust(framing: Framing) -> Self {
        let (packet, packet_name) = match framing {
            Framing::Line => (Packet::Line, atom!("line").into()),
            Framing::Length1 => (Packet::Prefixed(1), 1.into()),
            Framing::Length2 => (Packet::Prefixed(2), 2.into()),
            Framing::Length4 => (Packet::Prefixed(4), 4.into()),
            _ => (Packet::Raw, 0.into()),
        };
        Self { packet, packet_name, is_binary: true, ..Self::default() }
    }

    /// The connection's own framing, if it has one for the packets.
    pub(super) fn framing(&self) -> Option<Framing> {
        match self.packet {
            Packet::Raw if !self.is_buffer_set => Some(Framing::Raw),
            Packet::Prefixed(1) => Some(Framing::Length1),
            Packet::Prefixed(2) => Some(Framing::Length2),
            Packet::Prefixed(_) => Some(Framing::Length4),
            _ => None,
        }
    }

    pub(super) fn prefix_len(&self) -> usize {
        if let Packet::Prefixed(len) = self.packet { len } else { 0 }
    }

    /// How long a close may wait for the queue to be sent, if that has been set.
    pub(super) fn linger(&self) -> Option<Duration> {
        self.linger.0.then(|| Duration::from_secs(self.linger.1.into()))
    }

    /// What the kernel must be told of an accepted socket, for it to be like its listener.
    pub(super) fn not_inherited(&self) -> Vec<Setting> {
        Vec::from_iter((self.priority != 0).then(|| Setting::priority(self.priority)))
    }

    /// `None` if this is no option, or has a bad value.
    pub(super) fn read(
        &mut self,
        option: TermRef<'_>,
        socket: &Inet,
        changes: &mut Changes,
    ) -> Option<()> {
        if let Some((tag, level, number, value)) = <(Atom, _, _, _)>::from_term(option) {
            return (tag == atom!("raw"))
                .then(|| changes.kernel.push(Setting::raw((level, number), value)));
        }
        let (name, value) = match option.as_atom() {
            Some(_) => (atom!("mode"), option),
            None => FromTerm::from_term(option)?,
        };
        let size = || Some(u32::from_term(value)? as usize);
        let either = |yes, no| {
            let name = value.as_atom()?.as_str();
            (name == yes || name == no).then_some(name == yes)
        };
        match name.as_str() {
            "active" => return ActiveMode::from_term(value).map(|it| changes.active = Some(it)),
            "mode" => self.is_binary = either("binary", "list")?,
            "deliver" => self.is_tagged = either("term", "port")?,
            "packet" => {
                self.packet = Packet::from_term(value)?;
                self.packet_name =
                    if self.packet == Packet::Raw { 0.into() } else { value.to_term() };
            }
            "packet_size" => self.packet_size = size()?,
            "buffer" => (self.buffer, self.is_buffer_set) = (size()?.max(1), true),
            "line_delimiter" => self.delimiter = u8::from_term(value)?,
            "header" => self.header = size()?,
            "exit_on_close" => self.exit_on_close = value.as_bool()?,
            "show_econnreset" => self.show_econnreset = value.as_bool()?,
            "send_timeout" => self.send_timeout = Timeout::from_term(value)?,
            "send_timeout_close" => self.send_timeout_close = value.as_bool()?,
            "linger" => self.linger = FromTerm::from_term(value)?,
            "high_watermark" => {
                self.high_watermark = size()?;
                self.low_watermark = self.low_watermark.min(self.high_watermark);
            }
            "low_watermark" => {
                self.low_watermark = size()?;
                self.high_watermark = self.high_watermark.max(self.low_watermark);
            }
            "raw" => {
                let (level, number, value) = FromTerm::from_term(value)?;
                changes.kernel.push(Setting::raw((level, number), value));
            }
            name if let Some(sockopt) = sockopt::find(name, socket.domain) => {
                changes.kernel.push(sockopt.read(value)?);
                match name {
                    "recbuf" if !self.is_buffer_set => {
                        let most =
                            if socket.kind == Type::DGRAM { LARGEST_DATAGRAM } else { usize::MAX };
                        self.buffer = self.buffer.max(size()?.min(most));
                    }
                    "priority" => self.priority = u32::from_term(value)?,
                    "tos" => changes.kernel.push(Setting::priority(self.priority)),
                    _ => {}
                }
            }
            name => match &mut self.kept[KEPT.iter().position(|kept| kept.0 == name)?] {
                Value::Flag(flag) => *flag = value.as_bool()?,
                Value::Number(number) => *number = u32::from_term(value)?,
            },
        }
        changes.concern_connection |= matches!(
            name.as_str(),
            "packet" | "packet_size" | "buffer" | "line_delimiter" | "linger"
        );
        Some(())
    }

    /// The value of any option but `active` and the kernel's.
    pub(super) fn get(&self, name: &str) -> Option<Term> {
        let number = |number: usize| Term::from(number as u64);
        Some(match name {
            "mode" => if self.is_binary { atom!("binary") } else { atom!("list") }.into(),
            "deliver" => if self.is_tagged { atom!("term") } else { atom!("port") }.into(),
            "packet" => self.packet_name.clone(),
            "packet_size" => number(self.packet_size),
            "buffer" => number(self.buffer),
            "header" => number(self.header),
            "high_watermark" => number(self.high_watermark),
            "low_watermark" => number(self.low_watermark),
            "exit_on_close" => self.exit_on_close.into(),
            "show_econnreset" => self.show_econnreset.into(),
            "send_timeout" => match self.send_timeout.0 {
                Some(time) => number(time.as_millis() as usize),
                None => atom!("infinity").into(),
            },
            "send_timeout_close" => self.send_timeout_close.into(),
            "linger" => Term::tuple([self.linger.0.into(), self.linger.1.into()]),
            name => self.kept[KEPT.iter().position(|kept| kept.0 == name)?].into(),
        })
    }
}

impl From<Value> for Term {
    fn from(value: Value) -> Self {
        match value {
            Value::Flag(flag) => flag.into(),
            Value::Number(number) => number.into(),
        }
    }
}

impl FromTerm<'_> for ActiveMode {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        Some(match term.as_atom() {
            Some(atoms::TRUE) => Self::Is(Demand::Unlimited),
            Some(atoms::FALSE) => Self::Is(Demand::Passive),
            Some(once) if once == atom!("once") => Self::Is(Demand::Once),
            _ => Self::Add(term.as_int()?.try_into().ok()?),
        })
    }
}

impl ActiveMode {
    /// The demand that follows `old`. `None` if the count would be too large.
    pub(super) fn after(self, old: Demand) -> Option<Demand> {
        let (left, more) = match (old, self) {
            (_, Self::Is(demand)) => return Some(demand),
            (Demand::Count(left), Self::Add(more)) => (left, more),
            (_, Self::Add(more)) => (0, more),
        };
        let count = left.saturating_add_signed(more.into());
        i16::try_from(count).is_ok().then_some(Demand::Count(count))
    }
}
