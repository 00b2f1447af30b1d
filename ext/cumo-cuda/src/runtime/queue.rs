//! Work on its way to a GPU's stream. A thread feeds it to the driver, so that the program need wait neither for a
//! compiler nor for the driver's own time, some microseconds for each launch.
//!
//! Work goes straight to the driver unless it would have to wait, or the program launches one kernel after another.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Condvar, LazyLock, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, thread};

use cumo_ir::interrupt::{Interrupt, NEVER};
use cumo_ir::{Error, Result, blocking};

use super::background::{self, STACK_BYTES};
use super::driver;
use super::gpu::{Gpu, lock, poll, wait_politely};
use super::kernel::Launch;

/// After so many commands without a wait for the GPU, it pays to wake the feeder.
const STREAK: usize = 8;
/// How long the feeder looks out for more work before it sleeps.
const LINGER: Duration = Duration::from_micros(300);
/// A feeder that loses its core for this long, twice within the second time, has found the machine busy.
const STALL: Duration = Duration::from_millis(1);
const BETWEEN_STALLS: Duration = Duration::from_millis(30);
/// The program then launches so many commands by itself.
const REST: usize = 20_000;
const COMPILER_NAP: Duration = Duration::from_micros(200);
const MAX_COMMANDS: usize = 4096;

static HAS_SPARE_CORE: LazyLock<bool> = LazyLock::new(|| background::cores() > 1);

type Work = Box<dyn Fn(&Gpu) -> Result<()> + Send>;

// A box for each launch would be freed by another thread than made it, which is slow.
#[allow(clippy::large_enum_variant)]
pub(crate) enum Command {
    Launch(Launch),
    /// It must allocate nothing from the pool, whose order is the program's. If it `is_slow`, a library has to start.
    Call {
        work: Work,
        is_slow: bool,
    },
}

/// Each on a cache line of its own, since one thread writes it while another polls.
#[derive(Default)]
#[repr(align(128))]
struct Count(AtomicUsize);

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    wake: Condvar,
    submitted: Count,
    finished: Count,
    streak: Count,
    is_long: AtomicBool,
    /// The first command has failed. It changes only while the state is locked.
    is_stopped: AtomicBool,
    /// Memory is too short to load a kernel where nothing could be freed for it.
    is_cramped: AtomicBool,
    has_feeder: OnceLock<bool>,
}

#[derive(Default)]
struct State {
    commands: VecDeque<Command>,
    is_awake: bool,
    /// While there are any, nothing is added.
    holds: usize,
    /// The commands that are still to pass a resting feeder by, unless they need it.
    rest: usize,
    /// Why the feeder has stopped, until that has been reported.
    failure: Option<Error>,
}

impl Command {
    fn is_slow(&self) -> bool {
        match self {
            Command::Launch(launch) => !launch.kernel.is_loaded(),
            Command::Call { is_slow, .. } => *is_slow,
        }
    }

    fn is_compiled(&self) -> bool {
        !matches!(self, Command::Launch(launch) if !launch.kernel.is_compiled())
    }

    fn run(&self, gpu: &Gpu) -> Result<()> {
        gpu.bind()?;
        match self {
            Command::Launch(launch) => launch.run(gpu),
            Command::Call { work, .. } => work(gpu),
        }
    }
}

impl Queue {
    pub fn len(&self) -> usize {
        let finished = self.finished.0.load(Acquire);
        self.submitted.0.load(Acquire) - finished
    }

    pub fn set_cramped(&self, is_cramped: bool) {
        self.is_cramped.store(is_cramped, Relaxed);
    }

    /// Reports why the feeder has stopped, if it has. The next call has it try again, so no result is ever left out.
    pub fn check(&self) -> Result<()> {
        if !self.is_stopped.load(Acquire) {
            return Ok(());
        }
        let mut state = lock(&self.state);
        state.failure.take().map_or(Ok(()), Err)?;
        self.is_stopped.store(false, Relaxed);
        self.wake.notify_one();
        Ok(())
    }

    /// Whether the driver has been given the first so many commands.
    fn has_fed(&self, count: usize) -> Result<bool> {
        self.check().map(|()| self.finished.0.load(Acquire) >= count)
    }

    /// Waits until the driver has all that has been submitted so far.
    pub fn flush(&self, interrupt: &Interrupt) -> Result<()> {
        let count = self.submitted.0.load(Acquire);
        if self.len() == 0 { Ok(()) } else { poll(interrupt, || self.has_fed(count)) }
    }

    /// The same until so many are left. It may fail with `WouldBlock`.
    fn flush_politely(&self, left: usize) -> Result<()> {
        let count = self.submitted.0.load(Acquire).saturating_sub(left);
        wait_politely(|| self.has_fed(count), |interrupt| poll(interrupt, || self.has_fed(count)))
    }

    pub fn end_streak(&self) {
        self.streak.0.store(0, Relaxed);
    }

    /// Looks out for a command for a while, and says whether the thread lost its core meanwhile.
    fn linger(&self) -> bool {
        let (start, mut waited) = (Instant::now(), Duration::ZERO);
        while self.len() == 0 && waited < LINGER {
            (0..16).for_each(|_| hint::spin_loop());
            waited = start.elapsed();
        }
        waited > LINGER + STALL
    }

    /// The next command. The feeder sleeps here.
    fn next(&self) -> Command {
        let mut state = lock(&self.state);
        loop {
            if !self.is_stopped.load(Relaxed)
                && let Some(command) = state.commands.pop_front()
            {
                return command;
            }
            state.is_awake = false;
            state = self.wake.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn feed(&self, gpu: &Gpu) {
        let mut last_stall: Option<Instant> = None;
        loop {
            if self.linger() && last_stall.replace(Instant::now()).is_some_and(|last| last.elapsed() < BETWEEN_STALLS) {
                lock(&self.state).rest = REST;
            }
            let command = self.next();
            while !command.is_compiled() {
                thread::sleep(COMPILER_NAP);
            }
            let Some(_at_work) = background::AtWork::begin() else { return };
            match command.run(gpu) {
                Ok(()) => _ = self.finished.0.fetch_add(1, Release),
                Err(why) => {
                    let mut state = lock(&self.state);
                    state.commands.push_front(command);
                    state.failure = Some(why);
                    self.is_stopped.store(true, Release);
                }
            }
        }
    }
}

impl Gpu {
    /// Puts a command on the stream, after all earlier ones, now or later.
    pub(crate) fn submit(&self, command: Command) -> Result<()> {
        driver::refuse_if_forked()?;
        let (queue, is_slow) = (&self.queue, command.is_slow());
        let mut state = lock(&queue.state);
        state.rest = state.rest.saturating_sub(1);
        let is_on_streak = || *HAS_SPARE_CORE && (state.is_awake || queue.streak.0.fetch_add(1, Relaxed) >= STREAK);
        let pays = is_slow || state.rest == 0 && is_on_streak() || queue.len() > 0;
        if pays && state.holds == 0 && !queue.is_cramped.load(Relaxed) && self.has_feeder() {
            state.commands.push_back(command);
            queue.submitted.0.fetch_add(1, Release);
            if state.commands.len() > MAX_COMMANDS {
                queue.is_long.store(true, Relaxed);
            }
            if !std::mem::replace(&mut state.is_awake, true) {
                queue.end_streak();
                queue.wake.notify_one();
            }
            return Ok(());
        }
        drop(state);
        queue.flush(&NEVER)?;
        match &command {
            Command::Launch(launch) if is_slow => {
                blocking::wait_for(|interrupt| launch.kernel.load_now(self, interrupt)).and_then(|()| command.run(self))
            }
            _ if is_slow => blocking::wait_for(|_| command.run(self)),
            _ => command.run(self),
        }
    }

    /// The same for a call of the driver that does not take long.
    pub(crate) fn submit_call(&self, work: impl Fn(&Gpu) -> Result<()> + Send + 'static) -> Result<()> {
        self.submit(Command::Call { work: Box::new(work), is_slow: false })
    }

    fn has_feeder(&self) -> bool {
        *self.queue.has_feeder.get_or_init(|| {
            let gpu = Gpu::if_started(self.ordinal()).expect("it takes work");
            thread::Builder::new()
                .name("cumo-feeder".into())
                .stack_size(STACK_BYTES)
                .spawn(|| blocking::allow(&NEVER, || gpu.queue.feed(gpu)))
                .is_ok()
        })
    }

    /// Keeps the program from getting too far ahead of the driver and the compiler. It may fail with `WouldBlock`.
    pub(crate) fn keep_pace(&self) -> Result<()> {
        if self.queue.is_long.load(Relaxed) {
            self.queue.flush_politely(MAX_COMMANDS / 2)?;
            self.queue.is_long.store(false, Relaxed);
        }
        background::keep_pace()
    }

    /// Runs work that puts a library's calls on the stream. Meanwhile no thread's commands are held back, for they might
    /// use a block that the pool has since given to this work.
    pub(crate) fn without_queue<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Hold<'a>(&'a Queue);

        impl Drop for Hold<'_> {
            fn drop(&mut self) {
                lock(&self.0.state).holds -= 1;
            }
        }

        driver::refuse_if_forked()?;
        lock(&self.queue.state).holds += 1;
        let _hold = Hold(&self.queue);
        self.queue.flush_politely(0).and_then(|()| self.bind()).and_then(|()| work())
    }

    /// The stream, for other code to add its work to. From now on ours reaches it before each call returns.
    pub fn share_stream(&self) -> Result<usize> {
        driver::refuse_if_forked()?;
        lock(&self.queue.state).holds += 1;
        self.make_current().map(|()| self.stream() as usize)
    }
}
