//! Unmodified servers under `trapline exec`: Cowboy, and RabbitMQ.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::background::Background;
use crate::cowboy::Site;
use crate::harness::{STOCK, eventually};
use crate::otp::is_installed;
use crate::rabbitmq::{Rabbits, output_of};

const QUEUES: [&str; 2] = ["classic", "quorum"];
const MESSAGES: u32 = 1000;

fn trapline() -> Option<&'static Path> {
    Some(STOCK.as_ref())
}

fn assert_is_trapline(process: &Background) -> Result<()> {
    assert_eq!(fs::read_link(format!("/proc/{}/exe", process.0.id()))?, fs::canonicalize(STOCK)?);
    Ok(())
}

/// The folder with RabbitMQ's programs, which are installed on first use.
fn rabbitmq() -> Result<PathBuf> {
    let toolchain = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/toolchain");
    Ok(output_of(Command::new(toolchain).arg("rabbitmq"))?.trim_end().into())
}

#[test]
fn cowboy_serves_curl_with_and_without_tls() -> Result<()> {
    if !["erl", "curl", "micromamba"].into_iter().all(is_installed) {
        return Ok(());
    }
    let site = Site::start(trapline(), &rabbitmq()?)?;
    assert_is_trapline(&site.process)?;
    let text: String = (0..50_000).map(|number| format!("line {number}\n")).collect();
    fs::write(site.folder.path().join("lines.txt"), &text)?;

    let [plain, secure] = &site.origins;
    for (origin, version) in [(plain, "1.1"), (secure, "1.1"), (secure, "2")] {
        let curl = |path: &str, flags: &[&str]| {
            let (url, version) = (format!("{origin}/{path}"), format!("--http{version}"));
            output_of(site.curl().args([url, version]).args(flags))
        };
        assert_eq!(
            curl("hello", &["--write-out", "%{http_version}"])?,
            format!("Hello\n{version}")
        );
        assert!(curl("files/lines.txt", &[])? == text);
        assert_eq!(curl("files/lines.txt", &["--range", "7-12"])?, "line 1");
        assert!(
            curl("files/absent", &[]).is_err_and(|error| error.to_string().contains("error: 404"))
        );
        let zipped = curl("body", &["--compressed", "--include", "--data-binary", "@lines.txt"])?;
        assert!(zipped.contains("content-encoding: gzip\r\n") && zipped.ends_with(&text));
    }

    // curl can open a WebSocket and read from it, but not write.
    for origin in &site.origins {
        let mut curl = site.curl();
        curl.args(["--http1.1", "--output", "frames", &format!("{origin}/greeting")]);
        curl.args([
            "-H",
            "Connection: Upgrade",
            "-H",
            "Upgrade: websocket",
            "-H",
            "Sec-WebSocket-Version: 13",
        ]);
        output_of(curl.args(["-H", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="]))?;
        assert_eq!(fs::read(site.folder.path().join("frames"))?, b"\x81\x07welcome\x88\x00");
    }
    let address = plain.trim_start_matches("http://");
    let stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    let (mut socket, _) = tungstenite::client(format!("ws://{address}/echo"), stream)?;
    for message in [Message::text("grüße"), Message::binary(text)] {
        socket.send(message.clone())?;
        assert!(socket.read()? == message);
    }
    Ok(())
}

#[test]
#[ignore = "takes minutes; scripts/rabbitmq runs it"]
fn rabbitmq_keeps_confirmed_messages_through_a_kill() -> Result<()> {
    let rabbits = Rabbits::new(rabbitmq()?)?;
    let broker = rabbits.start(trapline(), "ours")?;
    assert_is_trapline(&broker.process)?;
    for control in [trapline(), None] {
        let status = rabbits.control(control, &broker, &["status"])?;
        assert!(status.contains("RabbitMQ version: 4.2.5"), "{status}");
    }
    // On OTP too, a kill loses a quorum queue that is younger than the next save of Ra's directory.
    QUEUES.iter().try_for_each(|queue| rabbits.client(&broker, "consume", queue, 0))?;
    rabbits.control(None, &broker, &["eval", "[ok = dets:sync(Table) || Table <- dets:all()]."])?;
    QUEUES.iter().try_for_each(|queue| rabbits.client(&broker, "publish", queue, MESSAGES))?;

    drop(broker);
    let mut broker = rabbits.start(trapline(), "ours")?;
    QUEUES.iter().try_for_each(|queue| rabbits.client(&broker, "consume", queue, MESSAGES))?;
    rabbits.control(trapline(), &broker, &["stop"])?;
    assert!(eventually("the broker to stop", || broker.process.0.try_wait().unwrap()).success());
    Ok(())
}

#[test]
#[ignore = "takes minutes; scripts/rabbitmq runs it"]
fn rabbitmq_forms_a_cluster_with_one_on_otp() -> Result<()> {
    let rabbits = Rabbits::new(rabbitmq()?)?;
    let (ours, theirs) = (rabbits.start(trapline(), "ours")?, rabbits.start(None, "theirs")?);
    rabbits.control(trapline(), &ours, &["join_cluster", &theirs.node])?;
    for broker in [&ours, &theirs] {
        let status = rabbits.control(None, broker, &["cluster_status", "--formatter", "json"])?;
        let status: serde_json::Value = serde_json::from_str(&status)?;
        assert_eq!(status["running_nodes"].as_array().map(Vec::len), Some(2), "{status}");
    }
    for queue in QUEUES {
        for (entry, exit) in [(&ours, &theirs), (&theirs, &ours)] {
            rabbits.client(entry, "publish", queue, MESSAGES)?;
            rabbits.client(exit, "consume", queue, MESSAGES)?;
        }
    }
    Ok(())
}
