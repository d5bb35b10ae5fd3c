#!/bin/sh
# Compiles glovebox.jar and creates the ahead-of-time caches, while the image is built.
# Each cache contains the classes that one training run used.
set -eu
home=/usr/local/lib/glovebox
cd $home

# junit.jar has only a manifest, which lists Debian's jars.
{
    echo 'Class-Path: '
    printf '  /usr/share/java/%s.jar\n' junit-jupiter-api junit-jupiter-params junit-jupiter-engine \
        junit-platform-launcher junit-vintage-engine junit4 hamcrest opentest4j apiguardian-api
} > /tmp/manifest
jar --create --file junit.jar --manifest /tmp/manifest
# A cache applies to any class path that starts with that of its training run, so the jar has the training classes.
javac -Xlint:all,-path -Werror -cp junit.jar -d /tmp/classes src/*.java training/*.java
jar --create --file glovebox.jar --no-compress -C /tmp/classes .

# Usage: create_cache NAME OPTIONS_FILE CLASS_PATH JAVA_ARG...
create_cache() {
    name=$1 options=$2 class_path=$3
    shift 3
    java "@$home/$options" -Xlog:aot=error -XX:AOTCacheOutput="$home/$name.aot" -cp "$class_path" "$@" < /dev/null
    test -s "$home/$name.aot"
}

cd /work
cp $home/training/*.java .
create_cache build build.options $home/glovebox.jar glovebox.Build run Training.java --
# The JVM loads every linked class at start-up, which costs a short program more than it saves.
create_cache run run.options $home/glovebox.jar -XX:-AOTClassLinking glovebox.training.Training
echo glovebox.training.TrainingTest > /tmp/.build/test-classes
create_cache test run.options $home/glovebox.jar:$home/junit.jar glovebox.TestRunner
find /tmp /work -mindepth 1 -delete
