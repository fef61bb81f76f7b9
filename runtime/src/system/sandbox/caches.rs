//! Where package managers and compilers keep their caches. Their settings and installed programs are not
//! among these.

use std::{
    cell::LazyCell,
    fs,
    path::{Path, PathBuf},
};

use crate::{config::Host, system::process::find_program};

struct Cache {
    /// If this program is installed and its cache is missing, the cache is made, since the program itself
    /// could not make it from inside the sandbox.
    program: &'static str,
    /// The variable that moves `folder`.
    variable: &'static str,
    /// Relative to the home folder. `.cache` follows `XDG_CACHE_HOME`.
    folder: &'static str,
    /// The parts of the folder that are cache, if not all of it.
    parts: &'static [&'static str],
}

const fn cache(program: &'static str, variable: &'static str, folder: &'static str) -> Cache {
    Cache {
        program,
        variable,
        folder,
        parts: &[""],
    }
}

const CARGO: Cache = Cache {
    parts: &["registry", "git"],
    ..cache("cargo", "CARGO_HOME", ".cargo")
};
/// Without its locks, cargo would race with a cargo outside the sandbox.
const CARGO_LOCKS: [&str; 2] = [".package-cache", ".package-cache-mutate"];

const CACHES: [Cache; 23] = [
    CARGO,
    cache("cargo", "CARGO_TARGET_DIR", ""),
    cache("sccache", "SCCACHE_DIR", ".cache/sccache"),
    cache("ccache", "CCACHE_DIR", ".cache/ccache"),
    cache("npm", "npm_config_cache", ".npm"),
    cache("npm", "NPM_CONFIG_CACHE", ""),
    cache("npm", "npm_config_devdir", ".cache/node-gyp"),
    cache("corepack", "COREPACK_HOME", ".cache/node/corepack"),
    cache("yarn", "YARN_CACHE_FOLDER", ".cache/yarn"),
    cache("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry"),
    cache("pnpm", "npm_config_cache_dir", ".cache/pnpm"),
    Cache {
        parts: &["store"],
        ..cache("pnpm", "PNPM_HOME", ".local/share/pnpm")
    },
    cache("bun", "BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    cache("deno", "DENO_DIR", ".cache/deno"),
    cache("pip", "PIP_CACHE_DIR", ".cache/pip"),
    cache("uv", "UV_CACHE_DIR", ".cache/uv"),
    cache("poetry", "POETRY_CACHE_DIR", ".cache/pypoetry"),
    cache("go", "GOCACHE", ".cache/go-build"),
    cache("go", "GOMODCACHE", ""),
    Cache {
        parts: &["pkg"],
        ..cache("go", "GOPATH", "go")
    },
    cache(
        "golangci-lint",
        "GOLANGCI_LINT_CACHE",
        ".cache/golangci-lint",
    ),
    cache("mvn", "", ".m2/repository"),
    Cache {
        parts: &[
            "caches",
            "wrapper",
            "daemon",
            "native",
            "notifications",
            "workers",
            ".tmp",
        ],
        ..cache("gradle", "GRADLE_USER_HOME", ".gradle")
    },
];

pub(super) fn package_caches(host: &Host) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for cache in &CACHES {
        let Some(folder) = cache.locate(host) else {
            continue;
        };
        let in_use = LazyCell::new(|| {
            folder.is_dir() || find_program(cache.program, host.var("PATH")).is_some()
        });
        let parts = cache.parts.iter().map(|part| folder.join(part));
        found.extend(
            parts.filter(|part| part.is_dir() || (*in_use && fs::create_dir_all(part).is_ok())),
        );
    }
    let locks = CARGO
        .locate(host)
        .into_iter()
        .flat_map(|folder| CARGO_LOCKS.map(|lock| folder.join(lock)));
    found.extend(locks.filter(|lock| lock.is_file() || fs::File::create_new(lock).is_ok()));
    found
}

impl Cache {
    fn locate(&self, host: &Host) -> Option<PathBuf> {
        // Go takes a list of folders, and uses the first for its cache.
        if let Some(moved) = host
            .var(self.variable)
            .and_then(|value| std::env::split_paths(value).next())
        {
            return moved.is_absolute().then_some(moved);
        }
        match (
            self.folder.strip_prefix(".cache/"),
            host.var("XDG_CACHE_HOME"),
        ) {
            _ if self.folder.is_empty() => None,
            (Some(rest), Some(base)) => {
                Some(Path::new(base).join(rest)).filter(|path| path.is_absolute())
            }
            _ => Some(host.home.join(self.folder)),
        }
    }
}
