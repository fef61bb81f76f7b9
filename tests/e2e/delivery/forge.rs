//! A stand-in for GitHub's and GitLab's APIs, on loopback, for the real `gh` and `glab`.

use std::sync::{Arc, Mutex, MutexGuard};

use skillrun_testkit::*;

pub const GITHUB: &str = "http://github.localhost/o/r.git";
pub const GITLAB: &str = "http://gitlab.localhost/o/r.git";
pub const TOKEN: &str = "made-up-write-token";

/// A pull or merge request.
#[derive(Debug, Clone, Default)]
pub struct Proposal {
    pub head: String,
    pub base: String,
    pub title: String,
    pub text: String,
    /// The commit at which a person closed it.
    pub closed_at: Option<String>,
    pub is_from_fork: bool,
}

#[derive(Default)]
pub struct Data {
    pub proposals: Vec<Proposal>,
    /// The messages with which to refuse the next attempts to open one.
    pub refusals: Vec<&'static str>,
    /// Further answers, each with a part of the paths that it is for.
    pub pages: Vec<(String, Value)>,
}

pub struct Forge {
    server: WebServer,
    data: Arc<Mutex<Data>>,
}

impl Forge {
    pub fn start() -> Self {
        let data = Arc::<Mutex<Data>>::default();
        let shared = data.clone();
        let server = WebServer::start(move |request| {
            let (status, body) = shared.lock().unwrap().answer(request);
            Page::new(status, "application/json", &body.to_string())
        });
        Self { server, data }
    }

    pub fn data(&self) -> MutexGuard<'_, Data> {
        self.data.lock().unwrap()
    }

    #[track_caller]
    pub fn only_proposal(&self) -> Proposal {
        let proposals = self.data().proposals.clone();
        assert_eq!(proposals.len(), 1, "{proposals:?}");
        proposals[0].clone()
    }

    /// The server is the proxy for every address, so that neither program can reach any other.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, self.server.url()));
        let fixed = [
            ("NO_PROXY", "127.0.0.1"),
            ("GH_HOST", "github.localhost"),
            ("GH_TELEMETRY", "false"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("GLAB_SEND_TELEMETRY", "false"),
        ];
        proxies
            .into_iter()
            .chain(fixed.map(|(name, value)| (name, value.into())))
            .collect()
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// A machine that reaches this server, with no token yet.
    pub fn connect(&self, machine: Project) -> Project {
        let plain_http = "hosts:\n  gitlab.localhost:\n    api_protocol: http\n";
        let machine = machine.home_file(".config/glab-cli/config.yml", plain_http);
        machine.sh("chmod 600 ~/.config/glab-cli/config.yml");
        let variables = self.variables().into_iter();
        variables.fold(machine, |machine, (name, value)| machine.var(name, value))
    }

    pub fn sign_in(&self, machine: Project) -> Project {
        self.connect(machine)
            .var("GH_TOKEN", TOKEN)
            .var("GITLAB_TOKEN", TOKEN)
    }
}

impl Data {
    fn answer(&mut self, request: &Incoming) -> (u16, Value) {
        if let Some((_, page)) = self
            .pages
            .iter()
            .rfind(|(part, _)| request.path.contains(part))
        {
            return (200, page.clone());
        }
        let login = request
            .header("authorization")
            .or(request.header("private-token"));
        if !login.is_some_and(|login| login.ends_with(TOKEN)) {
            return (401, json!({"message": "Bad credentials"}));
        }
        let body = serde_json::from_slice(&request.body).unwrap_or_default();
        match request.path.split_once("/api/v4/projects/") {
            Some((_, path)) => self.gitlab(&request.method, path, &body),
            None if request.path.ends_with("/graphql") => (200, self.github(&body)),
            None => (404, json!({"message": "Not Found"})),
        }
    }

    fn github(&mut self, body: &Value) -> Value {
        let query = body["query"].as_str().unwrap();
        let variables = &body["variables"];
        let input = &variables["input"];
        let data = if query.contains("createPullRequest") {
            match self.open(["headRefName", "baseRefName", "title", "body"].map(|key| &input[key]))
            {
                Ok(number) => {
                    json!({"createPullRequest": {"pullRequest": {"id": number.to_string(), "url": self.pull(number)["url"]}}})
                }
                Err(message) => {
                    return json!({"errors": [{"type": "UNPROCESSABLE", "message": message}]});
                }
            }
        } else if query.contains("updatePullRequest") {
            let number = input["pullRequestId"].as_str().unwrap().parse().unwrap();
            self.edit(number, &input["title"], &input["body"]);
            json!({"updatePullRequest": {"__typename": "UpdatePullRequestPayload"}})
        } else if query.contains("pullRequests(") {
            let head = variables
                .get("headBranch")
                .unwrap_or(&variables["headRefName"]);
            let states = variables
                .get("state")
                .unwrap_or(&variables["states"])
                .as_array();
            let mut nodes: Vec<_> = self
                .numbers(head.as_str().unwrap())
                .map(|number| self.pull(number))
                .collect();
            nodes.retain(|pull| states.is_none_or(|states| states.contains(&pull["state"])));
            json!({"repository": {"pullRequests": {"totalCount": nodes.len(), "nodes": nodes}}})
        } else if let Some(number) = variables["pr_number"].as_u64() {
            json!({"repository": {"pullRequest": self.pull(number as usize)}})
        } else if query.contains("RepositoryInfo") {
            json!({"repository": {"id": "R", "name": "r", "owner": {"login": "o"}, "viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}}})
        } else {
            json!({})
        };
        json!({"data": data})
    }

    fn gitlab(&mut self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let Some((_, rest)) = path.split_once("/merge_requests") else {
            let project = json!({
                "id": 1, "path_with_namespace": "o/r", "default_branch": "main", "http_url_to_repo": GITLAB,
                "merge_requests_enabled": true, "merge_requests_access_level": "enabled",
            });
            return (200, project);
        };
        if let Some(number) = rest.strip_prefix('/') {
            let number = number.parse().unwrap();
            if method == "PUT" {
                self.edit(number, &body["title"], &body["description"]);
            }
            return (200, self.merge(number));
        }
        if method == "POST" {
            return match self.open(
                ["source_branch", "target_branch", "title", "description"].map(|key| &body[key]),
            ) {
                Ok(number) => (201, self.merge(number)),
                Err(message) => (409, json!({"message": [message]})),
            };
        }
        let mut query = url::form_urlencoded::parse(&rest.as_bytes()[1..]);
        let (_, head) = query.find(|(key, _)| key == "source_branch").unwrap();
        (
            200,
            self.numbers(&head)
                .map(|number| self.merge(number))
                .collect(),
        )
    }

    fn open(&mut self, fields: [&Value; 4]) -> Result<usize, &'static str> {
        let [head, base, title, text] = fields.map(|field| field.as_str().unwrap().to_owned());
        if let Some(refusal) = self.refusals.pop() {
            return Err(refusal);
        }
        if self
            .proposals
            .iter()
            .any(|one| one.head == head && one.closed_at.is_none() && !one.is_from_fork)
        {
            return Err("A request for this branch already exists");
        }
        self.proposals.push(Proposal {
            head,
            base,
            title,
            text,
            ..Proposal::default()
        });
        Ok(self.proposals.len())
    }

    fn edit(&mut self, number: usize, title: &Value, text: &Value) {
        let proposal = &mut self.proposals[number - 1];
        proposal.title = title.as_str().unwrap().into();
        proposal.text = text.as_str().unwrap().into();
    }

    fn numbers(&self, head: &str) -> impl Iterator<Item = usize> {
        (1..=self.proposals.len()).filter(move |number| self.proposals[number - 1].head == head)
    }

    fn pull(&self, number: usize) -> Value {
        let one = &self.proposals[number - 1];
        json!({
            "id": number.to_string(), "number": number, "url": format!("http://github.localhost/o/r/pull/{number}"),
            "state": if one.closed_at.is_some() { "CLOSED" } else { "OPEN" },
            "headRefName": one.head, "baseRefName": one.base, "headRefOid": one.closed_at.clone().unwrap_or_default(),
            "isCrossRepository": one.is_from_fork, "headRepositoryOwner": {"login": if one.is_from_fork { "fork" } else { "o" }},
        })
    }

    fn merge(&self, number: usize) -> Value {
        let one = &self.proposals[number - 1];
        json!({
            "id": number + 100, "iid": number, "web_url": format!("http://gitlab.localhost/o/r/-/merge_requests/{number}"),
            "state": if one.closed_at.is_some() { "closed" } else { "opened" },
            "source_branch": one.head, "target_branch": one.base, "title": one.title, "sha": one.closed_at.clone().unwrap_or_default(),
            "project_id": 1, "target_project_id": 1, "source_project_id": if one.is_from_fork { 2 } else { 1 },
        })
    }
}
