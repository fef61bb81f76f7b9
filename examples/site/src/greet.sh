# Prints a greeting for a name, or for the world.
greet() {
  echo "Hello, ${1:-world}!"
}
