# jupyter-book wants this file here. hem.book.sphinx_extension reads ../_toc.yml in its place.
format: jb-book
root: index
