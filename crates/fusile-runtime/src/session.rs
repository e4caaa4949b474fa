//! A configuration, with the caches and the memory ledger of the work that is done under it.

use crate::config::Config;
use crate::evaluate::Evaluator;
use crate::node::Ledger;
use crate::{lock, memory};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Every thread starts in the default session, and only tests leave it. Arrays may cross from one to
/// another. Devices, threads and compiled code belong to the whole process.
pub struct Session {
    pub(crate) evaluator: Evaluator,
    pub(crate) ledger: Ledger,
}

static DEFAULT: Session = Session::empty(Config::DEFAULT);

/// Whether any thread has entered a session. Every operation reads it, which is quicker than a thread's own.
static HAS_OTHERS: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<&'static Session> = const { Cell::new(&DEFAULT) };
}

impl Session {
    const fn empty(config: Config) -> Session {
        Session { evaluator: Evaluator::new(config), ledger: Ledger::new() }
    }

    /// One that shares nothing with any other. It lasts as long as the process.
    pub fn new(config: Config) -> &'static Session {
        Box::leak(Box::new(Session::empty(config)))
    }

    /// The one that all who ask for `config` share.
    pub fn shared(config: Config) -> &'static Session {
        static OTHERS: Mutex<Vec<&'static Session>> = Mutex::new(Vec::new());
        let mut others = lock(&OTHERS);
        let known = [&DEFAULT].into_iter().chain(others.clone()).find(|x| *x.config() == config);
        known.unwrap_or_else(|| {
            others.push(Session::new(config));
            others[others.len() - 1]
        })
    }

    /// The calling thread's.
    #[inline]
    pub fn current() -> &'static Session {
        if HAS_OTHERS.load(Relaxed) { CURRENT.get() } else { &DEFAULT }
    }

    /// Makes it the calling thread's, and returns the one that was.
    pub fn enter(&'static self) -> &'static Session {
        HAS_OTHERS.store(true, Relaxed);
        memory::set_fence(self.config().fence);
        CURRENT.replace(self)
    }

    /// How its work is carried out.
    #[inline]
    pub fn config(&self) -> &Config {
        &self.evaluator.config
    }
}
