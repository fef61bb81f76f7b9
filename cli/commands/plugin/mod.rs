//! `skillrun plugin`

mod change;
mod consent;
mod list;
mod marketplace;

use std::process::ExitCode;

use anyhow::Context as _;
use skillrun_runtime::{
    config::{Host, settings::Settings},
    project::{
        catalog::Catalog,
        plugin::{Installer, Registry, Scope},
    },
};

use crate::{context::Context, report::history::ListFormat};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun plugin add ./tools/ops                    From a folder
  skillrun plugin add acme/ops#v2                    From GitHub, at a tag
  skillrun plugin add https://example.com/all.git#main:ops
  skillrun plugin marketplace add acme/marketplace
  skillrun plugin add ops@acme --scope user
  skillrun plugin install                            In CI or a fresh clone")]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    /// Whose skillrun.toml [default: the project's to add, and otherwise both]
    #[arg(long, global = true, value_enum)]
    scope: Option<ScopeArg>,

    /// Agree to what the plugin can do, without being asked
    #[arg(short, long, global = true)]
    yes: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a plugin, and pin it in skillrun.lock
    #[command(
        after_help = "Examples:\n  skillrun plugin add ./tools/ops\n  skillrun plugin add acme/ops#v2"
    )]
    Add {
        /// A folder, a git URL, OWNER/REPO or NAME@MARKETPLACE. A repository may end in #REF or #REF:FOLDER
        source: String,
    },
    /// Remove a plugin
    #[command(after_help = "Examples:\n  skillrun plugin remove ops")]
    Remove { name: String },
    /// Move plugins to what their sources hold now
    #[command(after_help = "Examples:\n  skillrun plugin update\n  skillrun plugin update ops")]
    Update {
        /// [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Show the plugins that were added
    #[command(after_help = "Examples:\n  skillrun plugin list --scope user")]
    List {
        /// What to print on stdout
        #[arg(long, value_enum, default_value_t, visible_alias = "output-format")]
        format: ListFormat,
    },
    /// Install exactly what skillrun.lock pins, without a prompt
    #[command(after_help = "Examples:\n  skillrun plugin install")]
    Install,
    /// Add, remove and show marketplaces
    #[command(subcommand)]
    #[command(after_help = "Examples:\n  skillrun plugin marketplace add acme/marketplace")]
    Marketplace(marketplace::Action),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ScopeArg {
    Project,
    User,
}

/// What every action works with. No plugin is loaded, so the actions work while one is missing or damaged.
struct Plugins<'a> {
    context: &'a Context,
    host: &'a Host,
    settings: Settings,
    scope: Option<Scope>,
    yes: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let scope = args.scope.map(|scope| match scope {
        ScopeArg::Project => Scope::Project,
        ScopeArg::User => Scope::User,
    });
    let plugins = Plugins {
        context,
        host: &context.host,
        settings: Settings::load(&context.host)?,
        scope,
        yes: args.yes,
    };
    match args.action {
        Action::Add { source } => plugins.add(&source),
        Action::Remove { name } => plugins.remove(&name),
        Action::Update { names } => plugins.update(&names),
        Action::List { format } => plugins.list(format),
        Action::Install => plugins.install(),
        Action::Marketplace(action) => plugins.marketplace(action),
    }?;
    Ok(ExitCode::SUCCESS)
}

impl Plugins<'_> {
    fn installer(&self) -> anyhow::Result<Installer<'_>> {
        let catalog =
            Catalog::without_plugins(self.host, &self.settings, self.context.catalog_options());
        Ok(Installer::new(self.host, &self.settings, catalog)?)
    }

    fn scope_to_add_to(&self) -> Scope {
        self.scope.unwrap_or(Scope::Project)
    }

    /// Strongest first.
    fn registries(&self) -> anyhow::Result<Vec<Registry>> {
        Ok(match self.scope {
            Some(scope) => vec![Registry::read(self.host, scope)?],
            None => Registry::all(self.host)?,
        })
    }

    fn registry_of(&self, name: &str) -> anyhow::Result<Registry> {
        let found = self
            .registries()?
            .into_iter()
            .find(|registry| registry.plugins().contains_key(name));
        found.with_context(|| {
            format!("no plugin `{name}` was added. `skillrun plugin list` shows the plugins")
        })
    }
}
