# shellcheck shell=bash
# Lints, tests and measures the Java client.

install_java() {
  local packages=(maven)
  command -v javac >/dev/null || packages+=(default-jdk-headless)
  install_packages "${packages[@]}" "$@"
}

maven() { MAVEN_OPTS="-Xmx512m -XX:TieredStopAtLevel=1" mvn -q -B "$@"; }

# java_lint_tool CLASS ARGUMENTS...
java_lint_tool() {
  # The formatter parses with the compiler's internals.
  java -Xmx512m -XX:TieredStopAtLevel=1 -cp "${cache:?}/java-lint/*" \
    --add-exports=jdk.compiler/com.sun.tools.javac.{api,code,file,main,parser,tree,util}=ALL-UNNAMED \
    -Dorg.checkstyle.google.severity=error "$@"
}

# Checks every Java file of the project, not only those of the client.
lint_java() {
  local sources pom=scripts/java-lint/pom.xml tools=${cache:?}/java-lint
  install_java
  if ! cmp -s "$pom" "$tools/pom.xml"; then
    say "Installing Checkstyle and google-java-format from Maven Central into $tools"
    rm -rf "$tools"
    maven -f "$pom" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
      -DoutputDirectory="$tools"
    cp "$pom" "$tools/"
  fi
  say "Checking the Java files"
  mapfile -t sources < <(find bench clients examples tests -name '*.java' -not -path '*/target/*')
  java_lint_tool com.google.googlejavaformat.java.Main --dry-run --set-exit-if-changed "${sources[@]}" ||
    die "the files above are not formatted; run google-java-format --replace on them"
  java_lint_tool com.puppycrawl.tools.checkstyle.Main -c /google_checks.xml "${sources[@]}"
}

# Needs build/bin/lockstep, and leaves the conformance driver built.
test_java() {
  install_java "${server_packages[@]:?}"
  say "Testing the Java client"
  maven -f clients/java test -Dlockstep.program="$PWD/build/bin/lockstep"
}

bench_java() {
  install_java "${server_packages[@]:?}"
  maven -f clients/java test-compile
  clients/java/launch HitBenchmark
}
