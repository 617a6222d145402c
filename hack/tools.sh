#!/usr/bin/env bash
# Installs the pinned tools that are not on PATH into $WEIR_TOOLS (default .tools).
#
#   hack/tools.sh [GROUP...]
#
# A server that cannot be installed is reported and is no error: its tests skip,
# or fail where CI=true.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=${WEIR_TOOLS:-$root/.tools}

kubernetes_version=1.34.3
etcd_version=v3.6.5
golangci_lint_version=2.12.2
controller_gen_version=v0.22.0
setup_envtest_version=v0.25.3
govulncheck_version=v1.10.0
actionlint_version=v1.7.12

# installed PROGRAM prints where PROGRAM is under $tools.
installed() {
  local path
  for path in "$tools/bin/$1" "$tools"/*/bin/"$1"; do
    if [[ -x $path ]]; then
      echo "$path"
      return
    fi
  done
  return 1
}

# have PROGRAM... succeeds if the lab would find them all.
have() {
  local program
  for program; do
    command -v "$program" >/dev/null || installed "$program" >/dev/null || return 1
  done
}

# have_version PROGRAM VERSION is for tools whose output depends on their version.
have_version() {
  local path
  path=$(installed "$1" || command -v "$1") && [[ $("$path" --version 2>&1) == *"$2"* ]]
}

# at_least VERSION PROGRAM succeeds if the first version that PROGRAM prints is no older.
at_least() {
  local path
  path=$(installed "$2" || command -v "$2") && [[ $("$path" --version 2>&1) =~ [0-9]+(\.[0-9]+)+ ]] &&
    printf '%s\n' "$1" "${BASH_REMATCH[0]}" | sort --check=quiet --version-sort
}

# from_conda PREFIX PACKAGE...
from_conda() {
  local prefix=$tools/$1 manager
  shift
  for manager in micromamba mamba conda; do
    command -v "$manager" >/dev/null || continue
    echo "Installing $* with $manager"
    rm -rf "$prefix"
    "$manager" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null && return
    rm -rf "$prefix"
  done
  return 1
}

# from_debian PREFIX PACKAGE... unpacks the distribution's packages, which needs no root.
# With $suite they come from that release of Debian instead. With $needed, a pattern, so do the dependencies that match it.
from_debian() (
  command -v apt-get >/dev/null || exit
  prefix=${tools:?}/$1
  shift
  echo "Unpacking $* from ${suite:-the distribution}"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  mkdir -p "$work"/{lists/partial,cache}
  apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
  if [[ ${suite:-} ]]; then
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $suite main" >"$work/sources.list"
    apt+=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::status=/dev/null)
  fi
  cd "$work" && "${apt[@]}" update || exit
  packages=("$@")
  if [[ ${needed:-} ]]; then
    mapfile -t packages < <("${apt[@]}" install --simulate --no-install-recommends "$@" |
      awk -v needed="$needed" '$1 == "Inst" && $2 ~ needed {print $2}')
  fi
  "${apt[@]}" download "${packages[@]}" || exit
  for package in *.deb; do dpkg-deb --extract "$package" root || exit; done
  rm -rf "$prefix" && mv root/usr "$prefix"
)

from_go() {
  echo "Building $1"
  CGO_ENABLED=0 GOBIN=$tools/bin GOWORK=off go install -trimpath "$1"
}

from_envtest() {
  local assets
  from_go "sigs.k8s.io/controller-runtime/tools/setup-envtest@$setup_envtest_version" &&
    assets=$("$tools/bin/setup-envtest" use "${kubernetes_version%.*}.x" --bin-dir "$tools/envtest" --print path) &&
    ln -sf "$assets"/* "$tools/bin/"
}

unavailable() {
  echo "Could not install $1, so what needs it is skipped. Put it on PATH, or install micromamba and run \`make tools\`." >&2
}

# server PREFIX "PROGRAM..." PACKAGE...
server() {
  local prefix=$1 programs
  read -ra programs <<<"$2"
  shift 2
  have "${programs[@]}" || from_conda "$prefix" "$@" || unavailable "${programs[*]}"
}

install() {
  case $1 in
  kubernetes)
    have kube-apiserver kubectl ||
      from_conda kubernetes kubernetes-{server,client,node}="$kubernetes_version" ||
      from_envtest ||
      unavailable "kube-apiserver kubectl"
    # conda-forge's etcd and Debian 12's cannot serve streamed lists. Building one takes minutes.
    at_least 3.5.13 etcd || { suite=trixie from_debian etcd etcd-server && at_least 3.5.13 etcd; } ||
      { from_go "go.etcd.io/etcd/server/v3@$etcd_version" && mv "$tools/bin/"{server,etcd}; } ||
      unavailable etcd
    ;;
  containerd)
    # Unpacked and not installed, so the machine gains no service.
    have containerd runc ||
      { from_debian containerd containerd runc containernetworking-plugins && mv "$tools/containerd/"{sbin/runc,bin}; } ||
      unavailable containerd
    have nft ||
      { from_debian nftables nftables lib{nftables1,nftnl11,mnl0,xtables12,jansson4,edit2,gmp10,bsd0} && mv "$tools/nftables/"{sbin,bin}; } ||
      unavailable nft
    ;;
  rabbitmq) server rabbitmq "rabbitmq-server epmd" rabbitmq-server=4.2.5 ;;
  oldest)
    # The oldest brokers that the docs name. They lie a level deeper, where no other test finds them.
    mkdir -p "$tools/oldest"
    [[ -d $tools/oldest/rabbitmq ]] || from_conda oldest/rabbitmq rabbitmq-server=3.10.8 || unavailable "RabbitMQ 3.10"
    [[ -d $tools/oldest/nats ]] || suite=bookworm from_debian oldest/nats nats-server || unavailable "NATS 2.9"
    ;;
  releases)
    # Other releases of what the groups install, which tests ask for by name.
    mkdir -p "$tools/releases"
    [[ -d $tools/releases/redis-6.0 ]] ||
      suite=bullseye needed='^(redis|lua|lib(lua|lzf|ssl|jemalloc|atomic))' from_debian releases/redis-6.0 redis-server || unavailable "Redis 6.0"
    [[ -d $tools/releases/redis-7.2 ]] || from_conda releases/redis-7.2 redis-server=7.2.8 || unavailable "Redis 7.2"
    [[ -d $tools/releases/ruby ]] || from_conda releases/ruby ruby=4.0 || unavailable "Ruby 4"
    [[ -d $tools/releases/sidekiq ]] ||
      suite=forky from_debian releases/sidekiq ruby-{sidekiq,redis-client,connection-pool,rack} || unavailable "Sidekiq 8"
    [[ -x $tools/releases/python/bin/dramatiq ]] || {
      from_conda releases/python python=3.12 pip && "$tools/releases/python/bin/python" -m pip install --quiet --root-user-action=ignore \
        celery==5.7.0 rq==2.12.0 'dramatiq[rabbitmq]==2.2.1' bullmq==3.4.4
    } || unavailable "the newest Python frameworks"
    ;;
  redis)
    server valkey valkey-server valkey-server=9.1.0
    # Valkey's package has a redis-server of its own, which is Valkey.
    [[ -d $tools/redis ]] || from_conda redis redis-server=8.8.0 || unavailable redis-server
    ;;
  beanstalkd) have beanstalkd || from_debian beanstalkd beanstalkd || unavailable beanstalkd ;;
  postgres)
    server postgres "postgres initdb" postgresql=18.6
    have pgbouncer ||
      { needed='^(pgbouncer|libevent|libc-?ares)' from_debian pgbouncer pgbouncer && mv "$tools/pgbouncer/"{sbin,bin}; } ||
      unavailable pgbouncer
    ;;
  kafka)
    # Apache Kafka is its own jars, from Maven Central.
    mkdir -p "$tools/releases"
    { at_least 17 java && have mvn; } || [[ -d $tools/releases/java ]] || from_conda releases/java openjdk=21 maven || unavailable "Java and Maven"
    [[ -d $tools/kafka/libs ]] || {
      echo "Fetching Apache Kafka with Maven"
      PATH=$PATH:$tools/releases/java/bin mvn --quiet --batch-mode --file "$root/internal/lab/kafkalab/pom.xml" \
        dependency:copy-dependencies -DoutputDirectory="$tools/kafka/partial" && mv "$tools/kafka/"{partial,libs}
    } || unavailable Kafka
    ;;
  moto) server moto moto_server moto=5.1.22 flask flask-cors ;;
  prometheus)
    # conda-forge's package has no promtool, and neither it nor Debian 12's knows lookback_delta.
    at_least 2.43 prometheus && have promtool || suite=trixie from_debian prometheus prometheus promtool ||
      server prometheus prometheus prometheus=2.34.0
    have promtool || unavailable promtool
    ;;
  runtimes)
    # What the ready-made probes and the frameworks' workers run on.
    installed rq >/dev/null ||
      from_conda runtimes python=3.12 celery=5.6.3 rq=2.4.1 redis-py=7.4.0 nodejs=22 tini ruff mypy || unavailable "celery rq node"
    PATH=$tools/runtimes/bin:$PATH npm --prefix "$root/internal/lab/worklab/apps" install --silent --no-package-lock || unavailable BullMQ
    installed ruby >/dev/null || from_conda ruby ruby=3.1 || unavailable ruby
    installed sidekiq >/dev/null ||
      suite=bookworm from_debian sidekiq ruby-{sidekiq,redis,connection-pool,rack} || unavailable sidekiq
    installed php >/dev/null || from_conda php php=8.5 || unavailable php
    # Debian's autoloaders name each other by absolute paths, and its default settings lie where Laravel does not look.
    [[ -d $tools/laravel ]] || {
      suite=forky needed='^php-' from_debian laravel php-laravel-framework php-predis &&
        find "$tools/laravel" -type f -name '*autoload*.php' -exec sed -i "s|'/usr/share/php/|'|g" {} + &&
        ln -s php/Illuminate/config "$tools/laravel/share/config"
    } || unavailable Laravel
    ;;
  frameworks)
    # The workers that only `make frameworks` runs.
    [[ -x $tools/releases/sqs/bin/celery ]] || {
      from_conda releases/sqs python=3.12 pip &&
        "$tools/releases/sqs/bin/python" -m pip install --quiet --root-user-action=ignore 'celery[sqs]==5.7.0'
    } || unavailable "boto3 and Celery for SQS"
    [[ -x $tools/releases/postgres/bin/procrastinate ]] || {
      from_conda releases/postgres python=3.12 pip nodejs=22 &&
        PATH=$tools/releases/postgres/bin:$PATH npm --prefix "$tools/releases/postgres" install --silent pg-boss@12.38.1 graphile-worker@0.18.0 &&
        "$tools/releases/postgres/bin/python" -m pip install --quiet --root-user-action=ignore procrastinate==3.10.0 'psycopg[binary]'
    } || unavailable "pg-boss, Graphile Worker and Procrastinate"
    [[ -d $tools/releases/java ]] || from_conda releases/java openjdk=21 maven || unavailable "Java and Maven"
    # Each is built from a copy, so that the source tree stays clean. A Maven on PATH comes first, since it knows the machine's mirrors.
    for app in spring spring-kafka; do
      cp -r "$root/internal/lab/worklab/apps/$app" "$tools/releases/java/" &&
        PATH=$PATH:$tools/releases/java/bin mvn --quiet --batch-mode --file "$tools/releases/java/$app" package ||
        unavailable "Spring Boot"
    done
    ;;
  helm) server helm helm kubernetes-helm=4.2.0 ;;
  golangci-lint)
    # conda-forge's build does not print its version.
    compgen -G "$tools/golangci-lint/conda-meta/golangci-lint-$golangci_lint_version-*" >/dev/null ||
      have_version golangci-lint "$golangci_lint_version" ||
      from_conda golangci-lint "golangci-lint=$golangci_lint_version" ||
      from_go "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint_version"
    ;;
  controller-gen)
    have_version controller-gen "$controller_gen_version" ||
      from_go "sigs.k8s.io/controller-tools/cmd/controller-gen@$controller_gen_version"
    ;;
  actionlint) have actionlint || from_go "github.com/rhysd/actionlint/cmd/actionlint@$actionlint_version" ;;
  govulncheck) have govulncheck || from_go "golang.org/x/vuln/cmd/govulncheck@$govulncheck_version" ;;
  *)
    echo "hack/tools.sh: no tool group named $1" >&2
    return 2
    ;;
  esac
}

(($#)) || set -- kubernetes rabbitmq redis beanstalkd postgres kafka oldest moto prometheus helm runtimes releases
mkdir -p "$tools/bin"
for group; do install "$group"; done
