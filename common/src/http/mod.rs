//! HTTP/1.0 and 1.1, framed as RFC 9112 says, around a [`Handler`].
//!
//! `service.rs` is the [`Service`](crate::Service). It finds where each request ends with
//! `head.rs`, `body.rs` and `chunked.rs`, gives a [`Request`] to the handler, and writes its
//! [`Response`]. `routes.rs` and `files.rs` are the handler that the five servers use.
//! `stream.rs` sends a body that is still being made, and `source.rs` is for step 5's file cache.
//!
//! A handler of your own runs on any of the five:
//!
//! ```
//! use five_servers_common::http::{self, Handler, Request, Response, Routes};
//!
//! let built_in = Routes::default();
//! let factory = http::factory(move |request: &Request| match request.path() {
//!     "/greet" => {
//!         let name = request.parameter("name").unwrap_or("stranger".into());
//!         Response::text(format!("Hello, {name}!"))
//!     }
//!     _ => built_in.handle(request),
//! });
//! ```

mod body;
mod chunked;
mod encode;
mod files;
mod head;
mod refusal;
mod request;
mod response;
mod root;
mod routes;
mod service;
mod source;
mod stream;
mod target;

use std::sync::Arc;

pub use request::Request;
pub use response::Response;
pub use routes::Routes;
pub use service::Http;
pub use source::{AsOf, FileSource, Found, LARGEST_INLINE_FILE, Site, use_file_source};

use crate::{Job, ServiceFactory};

/// Turns a request into a response. A closure from `&Request` to `Response` is one.
///
/// It runs on the thread that serves the connection, and perhaps thousands of others. Work that
/// blocks belongs in [`Response::from_job`].
pub trait Handler: Send + Sync + 'static {
    /// Answers one request. `HEAD` arrives as it is, and the body of its response is left out.
    fn handle(&self, request: &Request) -> Response;

    /// For a request with no body, the server calls this *in place of* `handle`. So if you write
    /// your own, it must make every check that `handle` makes.
    ///
    /// `Err` is no failure. It is a job that spares `handle` a wait, such as fetching a file from
    /// the disk. The server runs that if it can, and then calls `handle`.
    ///
    /// On step 5, the `try_handle` of [`Routes`] may give a file as it was when the request arrived.
    /// If your handler changes files, have it call their `handle` instead, which looks again.
    #[inline]
    fn try_handle(&self, request: &Request) -> Result<Response, Job> {
        Ok(self.handle(request))
    }
}

impl<F: Fn(&Request) -> Response + Send + Sync + 'static> Handler for F {
    fn handle(&self, request: &Request) -> Response {
        self(request)
    }
}

/// A factory of HTTP services that all share `handler`.
pub fn factory(handler: impl Handler) -> ServiceFactory {
    let handler = Arc::new(handler);
    ServiceFactory::new(move || Http::new(Arc::clone(&handler)))
}
