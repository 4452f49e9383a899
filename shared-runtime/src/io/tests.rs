use std::fs::OpenOptions;
use std::io::{ErrorKind, SeekFrom};
use std::os::unix::fs::FileExt;
use std::pin::pin;
use std::task::{Context, Waker};

use futures_lite::future::{block_on, poll_once};
use socket2::{Domain, SockAddr, Socket, Type};

use super::*;

fn file_of(content: &[u8]) -> Stream {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    Stream::from_file(
        OpenOptions::new()
            .read(true)
            .write(true)
            .open(&file)
            .unwrap(),
    )
    .unwrap()
}

fn next_line(file: &Stream) -> Vec<u8> {
    file.with_buffered_line(<[u8]>::to_vec)
        .unwrap_or_else(|| block_on(file.read_line()).unwrap())
}

#[test]
fn closing_wakes_a_reader_and_ends_the_peer() {
    block_on(async {
        let (ours, theirs) = socket_pair().unwrap();
        let mut read = pin!(ours.read(1));
        assert!(poll_once(&mut read).await.is_none());
        ours.close();
        assert_eq!(theirs.read(1).await.unwrap(), b"");
        assert_eq!(read.await.unwrap_err().kind(), ErrorKind::NotConnected);
    });
}

#[test]
fn a_delimiter_may_arrive_in_pieces() {
    block_on(async {
        let (ours, theirs) = socket_pair().unwrap();
        theirs.write_all(b"ab\r".into()).await.unwrap();
        let mut read = pin!(ours.read_through(b"\r\n", 100));
        assert!(poll_once(&mut read).await.is_none());
        theirs.write_all(b"\ncdef\r\n".into()).await.unwrap();
        assert_eq!(read.await.unwrap(), b"ab\r\n");
        assert_eq!(ours.read_through(b"\r\n", 3).await.unwrap(), b"cde");
    });
}

#[test]
fn lines_of_any_length_survive_the_edges_of_chunks() {
    let lines: Vec<Vec<u8>> = (0..400)
        .map(|n| [vec![b'a' + n as u8 % 26; n * n % 70_001], b"\n".into()].concat())
        .collect();
    let file = file_of(&lines.concat());
    for line in lines.into_iter().chain([Vec::new()]) {
        assert!(next_line(&file) == line);
    }
}

#[test]
fn a_seek_or_a_write_overtakes_an_abandoned_read() {
    block_on(async {
        let file = file_of(b"0123456789");
        poll_once(file.read(1)).await;
        file.seek(SeekFrom::Start(4)).unwrap();
        assert_eq!(file.read(2).await.unwrap(), b"45");
        file.with_file(|file| file.write_all_at(b"x", 7)).unwrap();
        assert_eq!(file.read_at(1, 2).await.unwrap(), b"12");
        assert_eq!(file.read_to_end().await.unwrap(), b"6x89");
        assert_eq!(file.read_at(99, usize::MAX).await.unwrap(), b"");
    });
}

#[test]
fn a_late_hang_up_of_an_earlier_descriptor_is_forgotten() {
    let (ours, _theirs) = socket_pair().unwrap();
    let context = Context::from_waker(Waker::noop());
    ours.with_state(|state| reactor::Watched::ready(state, true, true));
    assert!(ours.poll_read::<1>(&context, 1, |_| {}).is_pending());
    assert!(ours.poll_readable(&context).is_pending());
}

#[test]
fn connecting_waits_for_room_in_a_backlog() {
    let folder = tempfile::tempdir().unwrap();
    let (path, listener) = (
        folder.path().join("socket"),
        Socket::new(Domain::UNIX, Type::STREAM, None).unwrap(),
    );
    listener
        .bind(&SockAddr::unix(&path).unwrap())
        .and_then(|()| listener.listen(0))
        .unwrap();
    block_on(async {
        let _first = connect_unix(path.clone()).await.unwrap();
        let mut second = pin!(connect_unix(path));
        assert!(poll_once(&mut second).await.is_none());
        listener.accept().unwrap();
        second.await.unwrap();
    });
}

#[test]
fn only_the_first_line_loses_a_byte_order_mark() {
    let file = file_of("\u{feff}a\n\u{feff}b\n".as_bytes());
    block_on(file.peek(1)).unwrap();
    let line = || next_line(&file);
    assert_eq!(
        [line(), line()],
        ["a\n".as_bytes(), "\u{feff}b\n".as_bytes()]
    );
}
