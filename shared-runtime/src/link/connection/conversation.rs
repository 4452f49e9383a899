//! One end of a connection: the future that reads and writes its frames.
//!
//! A child that exits shuts its end down in this order, so that no message is lost:
//!
//! 1. It withdraws its receives, waits for their replies, and puts back any message that it was given.
//! 2. It sends the rest of its own messages, and then its report.
//! 3. It hands over what is left in the channels that it has lent.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_lite::FutureExt;

use super::frame::Frame;
use super::framed::Framed;
use super::requests::{SentRequests, ServedRequests};
use super::tables::Tables;
use super::{Command, Connection, Liveness, OutgoingRequest};
use crate::io::stop;
use crate::lane::Message;
use crate::link::exports::ExportId;
use crate::link::mailbox::{Event, LocalTarget};
use crate::link::{Link, LinkPolicy, Reply, Report, Side, Status, Transport};

/// After this many reads and writes in one turn, the conversation lets other jobs run.
const MAX_ROUNDS: usize = 8;

/// In a parent, it ends with the child's report, if that sent one. In a child, it ends after `begin_shutdown`.
/// It fails if the other end goes away first. Dropping it fails every request that has not been answered.
pub struct Conversation {
    link: Arc<Link>,
    side: Side,
    connection: Arc<Connection>,
    liveness: Arc<Liveness>,
    framed: Framed,
    tables: Tables,
    sent_requests: SentRequests,
    served_requests: ServedRequests,
    /// Its places among those who wait for a command, and for a message on the link's lane.
    command_ticket: Option<u64>,
    lane_ticket: Option<u64>,
    /// Gives the frames that nothing else causes.
    announcements: Pin<Box<dyn Future<Output = Frame<'static>> + Send>>,
    has_sent_end: bool,
    stage: Stage,
    /// In a parent, the one that has come. In a child that is leaving, the one to send.
    report: Option<Report>,
}

#[derive(PartialEq)]
enum Stage {
    Talking,
    ShuttingDown,
    /// The child's last frame has been queued or read.
    Over,
}

impl Conversation {
    /// `link` must have been made for another process.
    pub fn new(
        link: Arc<Link>,
        side: Side,
        transport: Box<dyn Transport>,
        policy: &'static dyn LinkPolicy,
        liveness: Arc<Liveness>,
    ) -> Conversation {
        let connection = link
            .connection
            .clone()
            .expect("the link leaves the process");
        let mut tables = Tables::new(connection.clone(), policy);
        if side == Side::Child {
            tables.lend_entry(LocalTarget::entry(link.child_mailbox().clone()));
        }
        let announcements = match side {
            Side::Child => next_stall(liveness.clone()).boxed(),
            Side::Parent => announce_stopping().boxed(),
        };
        Conversation {
            link,
            side,
            connection,
            liveness,
            framed: Framed::new(transport),
            tables,
            sent_requests: SentRequests::default(),
            served_requests: ServedRequests::default(),
            command_ticket: None,
            lane_ticket: None,
            announcements,
            has_sent_end: false,
            stage: Stage::Talking,
            report: None,
        }
    }

    /// For a child that is exiting. It must then be polled until it ends.
    pub fn begin_shutdown(&mut self, report: Option<Report>) -> io::Result<()> {
        self.link.close_lanes();
        self.report = report;
        self.stage = Stage::ShuttingDown;
        for id in self.sent_requests.abandon_receives() {
            self.queue(&Frame::Withdraw(id))?;
        }
        Ok(())
    }

    /// For a conversation that has ended. From now on, a new request fails at once.
    pub fn refuse_requests(&self) {
        self.connection.commands.close();
    }

    fn converse(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        for _ in 0..MAX_ROUNDS {
            let has_more = self.stage != Stage::Over && self.queue_frames(context)?;
            // After a failed write the other end has gone, but what it wrote before that must still be read.
            let is_flushed = self.framed.poll_flush(context).is_ready();
            if self.stage == Stage::Over && is_flushed {
                return Poll::Ready(Ok(()));
            }
            let has_read = self.read_frames(context)?;
            if self.stage == Stage::Over && self.side == Side::Parent {
                return Poll::Ready(Ok(()));
            }
            let can_write_more = has_more && is_flushed;
            if !has_read && !can_write_more {
                return Poll::Pending;
            }
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    fn queue(&mut self, frame: &Frame) -> io::Result<()> {
        if !matches!(frame, Frame::Stall(_)) {
            self.liveness.count_sent();
        }
        self.framed.queue(frame)
    }

    /// Queues whatever there is to say. Gives whether the link's lane may have more.
    fn queue_frames(&mut self, context: &mut Context) -> io::Result<bool> {
        // The messages are taken first and written last. So whatever was done before a send, such as closing a
        // channel, has taken effect when that message arrives.
        let (messages, lane) = self.take_messages(context);
        while let Some((id, reply)) = self.served_requests.next_reply(context) {
            let payload = self.tables.encode(&reply.value)?;
            let status = reply.status;
            self.queue(&Frame::Reply {
                id,
                status,
                payload,
            })?;
        }
        let mut commands = Vec::new();
        self.connection
            .commands
            .take(&mut commands, &mut self.command_ticket, context.waker());
        for command in commands {
            self.execute(command)?;
        }
        for message in messages {
            let payload = self.tables.encode(&message)?;
            self.queue(&Frame::Message(payload))?;
        }
        if lane == LaneState::Ended && !self.has_sent_end {
            self.has_sent_end = true;
            self.queue(&Frame::End)?;
        }
        while let Poll::Ready(frame) = self.announcements.poll(context) {
            self.queue(&frame)?;
            // A parent announces a stop only once, and never has a stall to send.
            self.announcements = next_stall(self.liveness.clone()).boxed();
        }
        if self.stage == Stage::ShuttingDown
            && self.has_sent_end
            && !self.sent_requests.has_receives()
        {
            self.finish_shutdown()?;
        }
        Ok(lane == LaneState::HasMore)
    }

    /// Takes about as many messages as are worth writing at once. The rest stay in the lane.
    fn take_messages(&mut self, context: &mut Context) -> (Vec<Message>, LaneState) {
        let lane = self.link.lane_to(self.side.other());
        let mut messages = Vec::new();
        let mut room = self.framed.room();
        while room > 0 {
            let mut next = None;
            let polled = lane.poll_receive(&mut self.lane_ticket, context.waker(), &mut next);
            match (polled, next) {
                (Poll::Pending, _) => return (messages, LaneState::Empty),
                (Poll::Ready(()), None) => return (messages, LaneState::Ended),
                (Poll::Ready(()), Some(message)) => {
                    room = room.saturating_sub(message.size());
                    messages.push(message);
                }
            }
        }
        (messages, LaneState::HasMore)
    }

    fn execute(&mut self, command: Command) -> io::Result<()> {
        match command {
            // Dropping the request answers it. No new one may delay the exit.
            Command::Request(_) if self.stage == Stage::ShuttingDown => Ok(()),
            Command::Request(request) if request.responder.is_withdrawn() => {
                request.responder.send(Status::Withdrawn);
                Ok(())
            }
            Command::Request(request) => self.ask(request),
            Command::Withdraw(id) if self.sent_requests.contains(id) => {
                self.queue(&Frame::Withdraw(id))
            }
            Command::Withdraw(_) => Ok(()),
            Command::CloseChannel(target) => self.queue(&Frame::CloseChannel(target)),
            Command::PutBack(target, message) => {
                let payload = self.tables.encode(&message)?;
                let rank = message.rank;
                self.queue(&Frame::PutBack {
                    target,
                    rank,
                    payload,
                })
            }
            Command::Release(target) => match self.tables.give_up(target) {
                Some(count) => self.queue(&Frame::Release { target, count }),
                None => Ok(()),
            },
        }
    }

    fn ask(&mut self, request: OutgoingRequest) -> io::Result<()> {
        let id = self.sent_requests.next_id();
        let frame = Frame::Request {
            id,
            target: request.target,
            kind: request.kind,
            payload: self.tables.encode(&request.message)?,
        };
        self.queue(&frame)?;
        let connection = self.connection.clone();
        request
            .responder
            .on_withdraw(move || connection.commands.post(Command::Withdraw(id)));
        self.sent_requests
            .add(id, request.responder, request.source);
        Ok(())
    }

    fn finish_shutdown(&mut self) -> io::Result<()> {
        self.served_requests = ServedRequests::default();
        match self.report.take() {
            Some(Ok(result)) => {
                let payload = self.tables.encode(&result)?;
                self.queue(&Frame::Report(Ok(payload)))?;
            }
            Some(Err(failure)) => self.queue(&Frame::Report(Err(failure)))?,
            None => {}
        }
        // The messages in one channel may lend more channels.
        let mut handed_over = LocalTarget::ENTRY;
        while handed_over < self.tables.last_id() {
            let channels = self.tables.channels_lent_after(handed_over);
            handed_over = self.tables.last_id();
            for (id, channel) in channels {
                if let Some(lane) = channel.lane() {
                    lane.abandon();
                    let messages: Vec<_> = std::iter::from_fn(|| lane.try_receive()?).collect();
                    self.hand_over(id, &messages, lane.is_abandoned())?;
                }
            }
        }
        self.stage = Stage::Over;
        self.queue(&Frame::Shutdown)
    }

    fn hand_over(
        &mut self,
        channel: ExportId,
        messages: &[Message],
        is_abandoned: bool,
    ) -> io::Result<()> {
        let messages = messages
            .iter()
            .map(|message| self.tables.encode(message))
            .collect::<io::Result<_>>()?;
        self.queue(&Frame::Unread {
            channel,
            messages,
            is_abandoned,
        })
    }

    /// Gives whether any bytes came.
    fn read_frames(&mut self, context: &mut Context) -> io::Result<bool> {
        if self.framed.poll_fill(context)?.is_pending() {
            return Ok(false);
        }
        while let Some(frame) = self.framed.next_frame()? {
            if !matches!(frame, Frame::Stall(_)) {
                self.liveness.count_received();
            }
            // A child that has sent its last frame reads only so that its parent is never stuck writing.
            if self.stage != Stage::Over {
                self.act_on(frame)?;
            }
        }
        Ok(true)
    }

    fn act_on(&mut self, frame: Frame) -> io::Result<()> {
        match frame {
            Frame::Message(payload) => {
                // The lane has no limit. It is closed only if this isolate has ended.
                let message = self.tables.decode(payload)?;
                _ = self.link.lane_to(self.side).try_send(message);
            }
            // A parent's lanes close only once the child has exited, so that all its output has been written.
            Frame::End if self.side == Side::Parent => {}
            Frame::End => self.link.lane_to(Side::Child).close(),
            Frame::Request {
                id,
                target,
                kind,
                payload,
            } => {
                let message = self.tables.decode(payload)?;
                self.served_requests
                    .start(&self.tables, id, target, kind, message)?;
            }
            Frame::Withdraw(id) => self.served_requests.withdraw(id),
            Frame::Reply {
                id,
                status,
                payload,
            } => {
                let value = self.tables.decode(payload)?;
                self.sent_requests.answer(id, Reply { status, value });
            }
            Frame::Release { target, count } => {
                let lent_channels = self.connection.lends_channels();
                self.tables.release(target, count);
                if self.side == Side::Child && lent_channels && !self.connection.lends_channels() {
                    self.link
                        .child_mailbox()
                        .events
                        .post(Event::ChannelsReleased);
                }
            }
            Frame::CloseChannel(target) => self.tables.lent_channel(target)?.close(),
            Frame::PutBack {
                target,
                rank,
                payload,
            } => {
                let mut message = self.tables.decode(payload)?;
                message.rank = rank;
                self.tables.lent_channel(target)?.put_back(message);
            }
            Frame::Stopping => stop::acknowledge(),
            Frame::Stall(stall) => self.liveness.note_stall(stall),
            Frame::Report(Ok(payload)) => self.report = Some(Ok(self.tables.decode(payload)?)),
            Frame::Report(Err(failure)) => self.report = Some(Err(failure)),
            Frame::Unread {
                channel,
                messages,
                is_abandoned,
            } => {
                let messages = messages
                    .into_iter()
                    .map(|payload| self.tables.decode(payload))
                    .collect::<io::Result<_>>()?;
                if let Some(channel) = self.tables.borrowed_channel(channel) {
                    channel.inherit(messages, is_abandoned);
                }
            }
            Frame::Shutdown => self.stage = Stage::Over,
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum LaneState {
    Empty,
    HasMore,
    Ended,
}

async fn next_stall(liveness: Arc<Liveness>) -> Frame<'static> {
    Frame::Stall(liveness.next_stall().await)
}

async fn announce_stopping() -> Frame<'static> {
    stop::acknowledged().await;
    Frame::Stopping
}

impl Future for Conversation {
    type Output = io::Result<Option<Report>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let this = self.get_mut();
        let result = std::task::ready!(this.converse(context));
        // No more messages may be taken from a channel on behalf of a process that has gone.
        this.served_requests = ServedRequests::default();
        Poll::Ready(result.map(|()| this.report.take()))
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        let lane = self.link.lane_to(self.side.other());
        lane.abandon_receive(self.lane_ticket);
        self.connection.commands.close();
    }
}
