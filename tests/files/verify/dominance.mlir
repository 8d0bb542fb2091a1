// RUN: tfmill opt %s -split-input-file

func.func @through_a_loop(%c: i1, %x: i32) -> i32 {
  cf.br ^head
^head:
  %y = arith.addi %x, %x : i32
  cf.cond_br %c, ^left, ^right
^left:
  cf.cond_br %c, ^head, ^end
^right:
  cf.br ^end
^end:
  return %y : i32
}

// -----

func.func @around_the_definition(%c: i1, %x: i32) -> i32 {
  cf.cond_br %c, ^left, ^right
^left:
  %y = arith.addi %x, %x : i32
  cf.br ^end
^right:
  cf.br ^end
^end:
  return %y : i32
}
