#!/usr/bin/env bash
# Lint everything, or some of `format`, `names`, `lua`, `shell`, `python`, `js`, `php`, `ruby` and `tidy`
source scripts/common.bash

# sources GLOB...: the project's files with such names.
sources() {
  local glob
  for glob; do
    find . \( -path './build*' -o -path ./clients/python/build -o -name '.?*' -o -name node_modules \) -prune -o -type f -name "$glob" -printf '%P\n'
  done | sort
}

configure_lint() { configure build/lint -DCMAKE_BUILD_TYPE=None -DQUEUE_TESTS=ON; }

lint_format() { sources '*.cpp' '*.hpp' | xargs clang-format --dry-run --Werror; }

# The linker silently gives two types of one name the same inline functions.
lint_names() {
  local twice
  twice=$(sources '*.hpp' | xargs grep -lx 'namespace queue {' |
    xargs sed -nE 's/^(struct|class|enum class) (\w+) [:{].*/\2/p' | sort | uniq -d)
  [[ -z $twice ]] || { echo "Two headers define each of these types: $twice" >&2 && return 1; }
}

lint_lua() { sources '*.lua' | xargs luacheck --formatter plain; }

lint_shell() { sources '*.sh' '*.bash' | xargs shellcheck --external-sources --shell=bash dev .ci/run; }

lint_python() {
  local files
  mapfile -t files < <(sources '*.py')
  python -m flake8 "${files[@]}"
  python -m mypy "${files[@]}"
}

# Debian's ESLint cannot read today's JavaScript, so the tools are pinned in scripts/js.
lint_js() {
  need_node_modules
  local tools=scripts/js/node_modules project
  $tools/.bin/eslint --config scripts/js/eslint.config.mjs .
  for project in scripts/js/*.tsconfig.json; do $tools/.bin/tsc --project "$project"; done
}

lint_php() { sources '*.php' | xargs phpcs --standard=PSR12; }

lint_ruby() { sources '*.rb' | xargs rubocop --cache false --format emacs; }

# Each folder is one file, so that its headers are read once. The largest go first, to keep every core busy.
lint_tidy() {
  configure_lint
  local units file
  mapfile -t units < <(find build/lint -name 'unity_*.cxx' -not -path '*/queue_test_main.dir/*' -exec ls -S {} +)
  {
    printf -- '-p build/lint %s\n' "${units[@]}"
    for file in $(sources '*.cpp'); do
      grep -qrF --include='unity_*.cxx' "/$file\"" build/lint || echo "$file -- -std=c++20 -I."
    done
  } | xargs -L 1 -P "$(nproc)" clang-tidy --quiet 2> >(grep -v ' generated\.$' >&2)
}

(($#)) || set -- format names lua shell python js php ruby tidy
for part; do
  declare -F "lint_$part" >/dev/null || { echo "./dev lint has no part \"$part\"" >&2 && exit 2; }
done
need "${build_packages[@]}" catch2 librapidcheck-dev clang-format clang-tidy flake8 lua-check mypy \
  php-codesniffer rubocop shellcheck
for part; do
  step "Linting: $part"
  "lint_$part"
done
