//! The servers that can be measured.

/// A server, and the flags that it runs with.
#[derive(Clone, Debug)]
pub(crate) struct Contender {
    pub(crate) name: String,
    pub(crate) program: &'static str,
    pub(crate) kind: Kind,
    pub(crate) flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Step(u8),
    /// A library's runtime under `common`'s services.
    Runtime,
    /// A bare loop under `common`'s services: the floor.
    Bare,
    Hyper,
    Nginx,
    /// nginx with `open_file_cache` on.
    CachingNginx,
    /// The `lines` service as a plain function: step 5's example, or its twin on may.
    Function,
    MayFunction,
    /// The course's store, and the two that it is compared with.
    Store,
    Redis,
    MiniRedis,
}

/// What a workload asks of a server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Need {
    Http,
    /// The files of the site.
    Files,
    Echo,
    Chat,
    Lines,
    /// The routes `/job` and `/spin`.
    Routes,
    /// Redis's `GET` and `SET`.
    Keys,
    /// Redis's `PUBLISH`, to more clients than the 250 that mini-redis takes.
    Publishing,
}

impl Need {
    pub(crate) fn is_for_stores(self) -> bool {
        matches!(self, Self::Keys | Self::Publishing)
    }
}

/// The contender that the others are compared with.
pub(crate) const TUNED: &str = "step05";
pub(crate) const STORE: &str = "store";

const ALL: [(&str, &str, Kind); 18] = [
    ("step01", "step01-blocking", Kind::Step(1)),
    ("step02", "step02-single-reactor", Kind::Step(2)),
    ("step03", "step03-multi-reactor", Kind::Step(3)),
    ("step04", "step04-coroutines", Kind::Step(4)),
    (TUNED, "step05-tuning", Kind::Step(5)),
    ("tokio", "peer-tokio", Kind::Runtime),
    ("hyper", "peer-hyper", Kind::Hyper),
    ("may", "peer-may", Kind::Runtime),
    ("monoio", "peer-monoio", Kind::Runtime),
    ("nginx", "nginx", Kind::Nginx),
    ("nginx-cached", "nginx", Kind::CachingNginx),
    ("bare-epoll", "bare-epoll", Kind::Bare),
    ("bare-uring", "bare-uring", Kind::Bare),
    ("function", "own_function", Kind::Function),
    ("may-function", "peer-may-function", Kind::MayFunction),
    (STORE, "five-servers-store", Kind::Store),
    ("redis", "redis-server", Kind::Redis),
    ("mini-redis", "peer-mini-redis", Kind::MiniRedis),
];

impl Contender {
    pub(crate) fn names() -> [&'static str; ALL.len()] {
        ALL.map(|(name, ..)| name)
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let new = |(name, program, kind): (&str, _, _)| Self {
            name: name.to_owned(),
            program,
            kind,
            flags: Vec::new(),
        };
        ALL.into_iter().map(new)
    }

    pub(crate) fn tuned() -> Self {
        Self::all().find(|contender| contender.name == TUNED).expect("it is in the table")
    }

    /// The same server with more flags, which join its name.
    pub(crate) fn with(&self, flags: &str) -> Self {
        let mut variant = self.clone();
        variant.name = format!("{} {flags}", self.name).trim().to_owned();
        variant.flags.extend(flags.split([' ', '=']).filter(|it| !it.is_empty()).map(String::from));
        variant
    }

    pub(crate) fn is_step(&self) -> bool {
        matches!(self.kind, Kind::Step(_))
    }

    pub(crate) fn is_store(&self) -> bool {
        matches!(self.kind, Kind::Store | Kind::Redis | Kind::MiniRedis)
    }

    /// Whether the course's own workspace builds it.
    pub(crate) fn is_ours(&self) -> bool {
        matches!(self.kind, Kind::Step(_) | Kind::Function | Kind::Store)
    }

    /// Whether it comes from the system, and is not built at all.
    pub(crate) fn is_installed(&self) -> bool {
        self.is_nginx() || self.kind == Kind::Redis
    }

    pub(crate) fn is_nginx(&self) -> bool {
        matches!(self.kind, Kind::Nginx | Kind::CachingNginx)
    }

    pub(crate) fn takes_workers(&self) -> bool {
        !matches!(self.kind, Kind::Step(1 | 2))
    }

    pub(crate) fn workers(&self) -> Option<usize> {
        self.flags.iter().skip_while(|flag| *flag != "--workers").nth(1)?.parse().ok()
    }

    pub(crate) fn meets(&self, need: Need) -> bool {
        let is_function = matches!(self.kind, Kind::Function | Kind::MayFunction);
        match need {
            Need::Lines => is_function || self.is_step() || self.program == "peer-may",
            Need::Keys => self.is_store(),
            Need::Publishing => matches!(self.kind, Kind::Store | Kind::Redis),
            _ if is_function || self.is_store() => false,
            Need::Files => true,
            _ if self.kind == Kind::CachingNginx => false,
            Need::Http => true,
            Need::Echo => !matches!(self.kind, Kind::Hyper | Kind::Nginx),
            Need::Chat => self.is_step() || self.program == "peer-tokio",
            Need::Routes => !matches!(self.kind, Kind::Bare | Kind::Nginx),
        }
    }

    /// The most connections that it holds with its default flags, if it has a limit of its own.
    pub(crate) fn most_connections(&self) -> Option<usize> {
        (self.kind == Kind::Step(1)).then_some(10_000)
    }
}
