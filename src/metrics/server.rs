//! The HTTP server of `--metrics`. It has a thread of its own, and limits its connections and its
//! snapshots, so that no client can disturb the run.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use stallbench_coordinator::run::Live;
use stallbench_results::result::Labels;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::page;
use crate::signals::Requests;

/// One more closes the oldest, so that idle clients can't lock Prometheus out.
const MAX_CONNECTIONS: usize = 16;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 16 << 10;
/// A page is served again for this long, since a snapshot takes a lock that the run needs.
const PAGE_LIFETIME: Duration = Duration::from_millis(250);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// After the run, a scrape that is due within this time is waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const SCRAPE_JITTER: Duration = Duration::from_secs(2);

pub struct MetricsServer {
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    labels: Labels,
    live: OnceLock<Arc<Live>>,
    scrapes: Mutex<Scrapes>,
    ended: CancellationToken,
    /// A client has been sent the final totals.
    delivered: CancellationToken,
}

#[derive(Default)]
struct Scrapes {
    page: Option<Page>,
    next_due: Option<Instant>,
}

struct Page {
    made: Instant,
    is_final: bool,
    text: Bytes,
}

impl MetricsServer {
    pub fn start(address: SocketAddr, labels: Labels) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind(address))?;
        tracing::info!("serving http://{}/metrics", listener.local_addr()?);
        let shared = Arc::new(Shared { labels, ..Shared::default() });
        let served = shared.clone();
        let serve = async move {
            tokio::select! {
                () = accept(listener, &served) => {}
                () = served.await_last_scrape() => {}
            }
        };
        let thread = std::thread::Builder::new().name("metrics".into());
        Ok(Self { shared, thread: thread.spawn(move || runtime.block_on(serve))? })
    }

    pub fn follow(&self, live: Arc<Live>) {
        let _ = self.shared.live.set(live);
    }

    /// Lets a regular scraper get the final totals, and stops.
    pub fn close(self) {
        self.shared.ended.cancel();
        let _ = self.thread.join();
    }
}

async fn accept(listener: TcpListener, shared: &Arc<Shared>) {
    let mut connections = VecDeque::<tokio::task::JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        connections.push_back(tokio::spawn(shared.clone().serve(stream)));
        if connections.len() > MAX_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            // Its descriptor must be closed before the next is opened.
            oldest.abort();
            let _ = oldest.await;
        }
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, stream: TcpStream) {
        let got_final = OnceLock::new();
        let service = service_fn(|request| {
            let response = self.respond(request.method(), request.uri().path(), &got_final);
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let mut http = http1::Builder::new();
        http.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST_BYTES);
        let connection = http.serve_connection(TokioIo::new(stream), service);
        let is_sent = matches!(timeout(CONNECTION_TIMEOUT, connection).await, Ok(Ok(())));
        if is_sent && got_final.get() == Some(&true) {
            self.delivered.cancel();
        }
    }

    fn respond(
        &self,
        method: &Method,
        path: &str,
        got_final: &OnceLock<bool>,
    ) -> Response<Full<Bytes>> {
        let (status, body) = match (method, path) {
            (&Method::GET | &Method::HEAD, "/metrics") => {
                let (text, is_final) = self.page();
                let _ = got_final.set(is_final && method == Method::GET);
                (StatusCode::OK, text)
            }
            (_, "/metrics") => (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into()),
            _ => (StatusCode::NOT_FOUND, "the only page is /metrics\n".into()),
        };
        let mut response = Response::new(Full::new(body));
        *response.status_mut() = status;
        for (name, value) in [(CONTENT_TYPE, page::CONTENT_TYPE), (ALLOW, "GET, HEAD")] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }

    fn page(&self) -> (Bytes, bool) {
        let (now, is_final) = (Instant::now(), self.ended.is_cancelled());
        let Scrapes { page, next_due } = &mut *self.scrapes.lock();
        let is_stale = |old: &mut Page| now - old.made >= PAGE_LIFETIME || old.is_final != is_final;
        if let Some(old) = page.take_if(is_stale).filter(|_| !is_final) {
            *next_due = Some(now + (now - old.made));
        }
        let page = page.get_or_insert_with(|| {
            let snapshot = self.live.get().map(|live| live.snapshot()).unwrap_or_default();
            Page {
                made: now,
                is_final,
                text: page::render(&snapshot, &self.labels, !is_final).into(),
            }
        });
        (page.text.clone(), is_final)
    }

    /// Without this wait, Prometheus would miss whatever was counted after its last scrape.
    async fn await_last_scrape(&self) {
        self.ended.cancelled().await;
        let (now, due) = (Instant::now(), self.scrapes.lock().next_due);
        let is_near = |due: &Instant| *due + SCRAPE_JITTER > now && *due <= now + LONGEST_WAIT;
        if let Some(due) = due.filter(is_near)
            && let Ok(mut signals) = Requests::listen()
        {
            tracing::info!("waiting for a last scrape of /metrics");
            tokio::select! {
                _ = timeout_at(due + SCRAPE_JITTER, self.delivered.cancelled()) => {}
                _ = signals.next() => {}
            }
        }
    }
}
